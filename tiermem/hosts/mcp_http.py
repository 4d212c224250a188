"""The MCP server over Streamable HTTP, on loopback and behind a token."""

import os
import secrets
from collections.abc import Callable

import uvicorn
from mcp.server import MCPServer
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from tiermem import records
from tiermem.folder.layout import Folder, data_home
from tiermem.system import files
from tiermem.system.listening import listen


def _token(folder: Folder, owner: records.Scope) -> str:
    """The bearer token, which is kept across runs because clients store it in their settings.

    It is stored outside the memory folder, so a cloned folder cannot supply one.
    """
    name = records.derived_id(os.path.realpath(folder.path), *owner)
    path = os.path.join(data_home(), "mcp-tokens", name)
    if not (token := files.read_start(path).decode(errors="ignore").strip()):
        files.make_folder(os.path.dirname(path))
        files.write_text(path, token := secrets.token_urlsafe(24))
    return token


def serve(
    server: MCPServer,
    folder: Folder,
    owner: records.Scope,
    port: int | None,
    announce: Callable[[str, str], None],
) -> None:
    """Run until interrupted. `announce` gets the URL and the token."""
    app = server.streamable_http_app(stateless_http=True, json_response=True)  # checks the Host
    listener, token = listen(port, folder.runtime("mcp.json")), _token(folder, owner)

    async def guarded(request: Scope, receive: Receive, send: Send) -> None:
        given = Headers(raw=request.get("headers", [])).get("authorization", "")
        is_known = secrets.compare_digest(given.encode(), f"Bearer {token}".encode())
        refusal = JSONResponse({"error": "The token is missing or wrong."}, 401)
        await (app if is_known or request["type"] == "lifespan" else refusal)(
            request, receive, send
        )

    announce(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", token)
    uvicorn.Server(uvicorn.Config(guarded, log_level="warning", access_log=False)).run([listener])
