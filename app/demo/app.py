"""The server of the sample destinations, with a page that shows what they really hold."""

import time
from pathlib import Path
from typing import Any

from flask import Flask, Response, render_template, request

from app.demo import faults, ledger, outages, statement
from app.demo.destinations import destinations
from app.values import timestamp


def create_app(database: Path) -> Flask:
    ledger.create(database)
    application = Flask(__name__)
    application.config["TRUSTED_HOSTS"] = ["127.0.0.1", "localhost"]
    application.register_blueprint(destinations(database))
    outages.install(application)
    faults.inject(application)

    @application.get("/ledger.json")
    def holdings() -> dict[str, Any]:
        order = request.args.get("order", "").strip()
        with ledger.transaction(database) as conn:
            effects = ledger.find(conn, order=order) if order else ledger.find(conn)
            observed_at = time.time()
        orders: dict[str, list[dict[str, Any]]] = {}
        for effect in sorted(effects, key=lambda effect: effect.order):
            orders.setdefault(effect.order, []).append(_shown(effect))
        return {"observed_at": timestamp(observed_at), "orders": orders}

    @application.get("/courier/statement.csv")
    def courier_statement() -> Response:
        with ledger.transaction(database) as conn:
            effects, now = ledger.find(conn), time.time()
        headers = {"Content-Disposition": "attachment; filename=statement.csv"}
        return Response(statement.as_csv(effects, now), mimetype="text/csv", headers=headers)

    @application.get("/")
    def page() -> str:
        return render_template("ledger.html", asked=request.args.get("order", ""), **holdings())

    return application


def _shown(effect: ledger.Effect) -> dict[str, Any]:
    names = ("kind", "reference", "state", "detail", "key", "target")
    return {name: getattr(effect, name) for name in names} | {"made_at": timestamp(effect.made_at)}
