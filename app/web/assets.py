"""Serves scripts and styles, compressed once.

Their path has a content hash, so caches keep them.
"""

import functools
import gzip
import hashlib
from pathlib import Path

from flask import Blueprint, Response, abort, request, url_for

blueprint = Blueprint("assets", __name__)
_FOLDER = Path(__file__).parent.with_name("static")
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


@blueprint.app_template_global()
def asset(name: str) -> str:
    return url_for("assets.send", version=_version(), name=name)


@blueprint.get("/static/<version>/<path:name>")
def send(version: str, name: str) -> Response:
    if name not in _compressed():
        abort(404)
    response = Response(_compressed()[name], mimetype=_TYPES[Path(name).suffix])
    if request.accept_encodings["gzip"]:
        response.content_encoding = "gzip"
    else:
        response.data = gzip.decompress(response.data)
    response.vary.add("Accept-Encoding")
    if version == _version():
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
    return response


@functools.cache
def _compressed() -> dict[str, bytes]:
    return {
        file.relative_to(_FOLDER).as_posix(): gzip.compress(file.read_bytes(), mtime=0)
        for file in sorted(_FOLDER.rglob("*"))
        if file.suffix in _TYPES
    }


@functools.cache
def _version() -> str:
    return hashlib.sha256(b"".join(_compressed().values())).hexdigest()[:10]
