"""A switch that makes one destination's writes fail, for practising bulk recovery."""

from zlib import crc32

from flask import Flask, Response, g, request

from app.demo.destinations import field

_DESTINATION = "/outages/<any(warehouse, payments, courier, messaging):name>"
_ONE_IN = 4


def install(application: Flask) -> None:
    down: set[str] = set()

    @application.route(_DESTINATION, methods=["PUT", "DELETE"])
    def switch(name: str) -> dict[str, list[str]]:
        (down.add if request.method == "PUT" else down.discard)(name)
        return {"down": sorted(down)}

    @application.before_request
    def before_the_effect() -> Response | None:
        g.is_down = request.method == "POST" and request.path.split("/")[1] in down
        # Some writes still get through, so that a careless retry would make duplicates.
        if g.is_down and crc32(field("order").encode()) % _ONE_IN:
            return Response(status=503)
        return None

    @application.after_request
    def after_the_effect(response: Response) -> Response:
        return Response("Service unavailable.", 503) if g.get("is_down") else response
