"""The server around the API: who may call it, how failures look, and the page."""

import base64
import hashlib
import os
import secrets
from collections.abc import Awaitable, Callable

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from tiermem import errors
from tiermem.folder.layout import Folder
from tiermem.system import files
from tiermem.system.listening import listen
from tiermem.web.api import OpenMemory, api

_STATUS = {
    errors.NotFoundError: 404,
    errors.NotOwnerError: 403,
    errors.InputError: 400,
    errors.ConfigError: 409,
}
_LARGEST_BODY = 8 * 2**20  # a text of 1 MB, however it is escaped
_SCRIPTS = "dom api cards editing detail lists learned talk forgetting graph health main".split()


def _failure(status: int, message: str) -> Response:
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status)


def _page() -> tuple[str, str]:
    """One document, so that nothing is fetched without the token, and its content policy."""

    def read(name: str) -> str:
        return files.read_text(os.path.join(os.path.dirname(__file__), "page", name))

    def allowed(text: str) -> str:
        return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

    style, script = read("style.css"), "\n".join(read(f"{name}.js") for name in _SCRIPTS)
    html = read("index.html").replace("/*style*/", style).replace("/*script*/", script)
    return html, (
        f"default-src 'none'; style-src {allowed(style)}; script-src {allowed(script)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'"
    )


def build(open_memory: OpenMemory, token: str, port: int) -> FastAPI:
    # FastAPI's own documentation pages load from a CDN.
    app = FastAPI(title="memory-manager", version="1", docs_url=None, redoc_url=None)
    app.state.open_memory = open_memory
    app.include_router(api, dependencies=[Depends(HTTPBearer(auto_error=False))])
    hosts, (html, policy) = [f"{name}:{port}" for name in ("127.0.0.1", "localhost")], _page()

    def refusal(request: Request) -> Response | None:
        headers = request.headers
        if headers.get("host") not in hosts:
            return _failure(403, "The Host header is not this server's.")
        if headers.get("origin") not in (None, *(f"http://{host}" for host in hosts)):
            return _failure(403, "The Origin header is not this server's.")
        given = headers.get("authorization", "").removeprefix("Bearer ")
        if not secrets.compare_digest(
            (given or request.query_params.get("token", "")).encode(), token.encode()
        ):
            if request.url.path == "/" and "text/html" in headers.get("accept", ""):
                return HTMLResponse(html, 401)  # no data in it; lets a bookmark reopen the page
            return _failure(
                401, "The token is missing or wrong. Open the link that `serve` printed."
            )
        if "transfer-encoding" in headers:
            return _failure(411, "The request needs a Content-Length.")
        if int(headers.get("content-length", 0)) > _LARGEST_BODY:
            return _failure(413, "The request is too large. A text may have 1 MB.")
        return None

    @app.middleware("http")
    async def guard(
        request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = refusal(request) or await proceed(request)
        response.headers["Content-Security-Policy"] = policy
        response.headers["Cache-Control"] = "no-store"
        response.headers["Referrer-Policy"] = "no-referrer"
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    @app.exception_handler(errors.TiermemError)
    def failed(_: Request, error: errors.TiermemError) -> Response:
        return _failure(_STATUS.get(type(error), 503), str(error))

    @app.exception_handler(RequestValidationError)
    def invalid(_: Request, error: RequestValidationError) -> Response:
        causes = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
        return _failure(422, "; ".join(causes))

    @app.exception_handler(HTTPException)
    def unrouted(_: Request, error: HTTPException) -> Response:
        return _failure(error.status_code, error.detail)

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return HTMLResponse(html)

    return app


def serve(
    open_memory: OpenMemory, folder: Folder, port: int | None, announce: Callable[[str], None]
) -> None:
    """Run until interrupted. Port 0 takes any free one."""
    listener = listen(port, folder.runtime("page.json"))
    token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
    config = uvicorn.Config(build(open_memory, token, port), log_level="warning", access_log=False)
    announce(f"http://127.0.0.1:{port}/?token={token}")
    uvicorn.Server(config).run([listener])
