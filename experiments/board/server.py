"""A local web server that answers only its own pages."""

import errno
import functools
import io
import logging
import mimetypes
import socket
import threading
import webbrowser
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import msgspec
from flask import Flask, Response, abort, jsonify, request, send_file
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from cornered.engine.util.errors import CorneredError
from cornered.experiments.board.saves import NoSuchGameError, NotSavedError, TooManyGamesError
from cornered.experiments.board.session import NotNowError

T = TypeVar("T")

HOST = "127.0.0.1"
USUAL_PORT = 8765
MAX_REQUEST_BYTES = 128_000

_STATIC = Path(__file__).resolve().with_name("static")  # an editable install is a tree of links
_STATUSES = {NoSuchGameError: 404, NotNowError: 409, TooManyGamesError: 429, NotSavedError: 507}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def new_app(pages: Mapping[str, str]) -> Flask:
    """`pages` has the file that is shown at each path."""
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise
    app = Flask(__name__, static_folder=_STATIC)
    # Any port will do, since an SSH tunnel may change it.
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES)
    for path, page in pages.items():
        app.add_url_rule(path, page, functools.partial(app.send_static_file, page))

    @app.before_request
    def refuse_other_sites() -> None:
        own = f"http://{request.host}"  # which raises for another host
        site = request.headers.get("Sec-Fetch-Site", "none")
        is_link = request.path in pages and request.headers.get("Sec-Fetch-Mode") == "navigate"
        is_own = site in ("same-origin", "none") or is_link
        if not is_own or request.headers.get("Origin", own) != own:
            abort(403, "requests from other sites are refused")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def explain_refusal(error: HTTPException) -> tuple[Response, int]:
        too_large = f"a request may have {MAX_REQUEST_BYTES:,} bytes"
        return jsonify(
            error=too_large if error.code == 413 else error.description
        ), error.code or 400

    @app.errorhandler(CorneredError)
    def explain_bad_input(error: CorneredError) -> tuple[Response, int]:
        return jsonify(error=str(error)), _STATUSES.get(type(error), 400)

    return app


def body_as(kind: type[T]) -> T:
    if not request.is_json:  # which no form on another site can send
        abort(415, "send JSON, with the Content-Type application/json")
    try:
        return msgspec.json.decode(request.get_data(), type=kind)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise CorneredError(f"bad request: {error}") from None


def download(content: bytes, name: str, kind: str) -> Response:
    return send_file(io.BytesIO(content), kind, as_attachment=True, download_name=name)


def serve(app: Flask, port: int | None, *, opens_browser: bool, fragment: str = "") -> None:
    """Until Ctrl-C."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # agents do make requests wait
    listener = _listen(port)
    most_read = 8 * MAX_REQUEST_BYTES  # below this, the refusal is our own
    server = create_server(app, sockets=[listener], threads=16, max_request_body_size=most_read)
    address = f"http://{HOST}:{listener.getsockname()[1]}/{fragment}"
    print(f"Cornered is at {address} (Ctrl-C stops it)", flush=True)
    if opens_browser:  # a text browser would not return until it is closed
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    server.run()


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        why = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise CorneredError(f"cannot listen on port {port}: {why}; try another --port") from None
