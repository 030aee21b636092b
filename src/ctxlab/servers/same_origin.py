"""Serves an ASGI app on loopback, and refuses requests that come from other sites' pages."""

import re
import sys

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.importer import import_from_string

from ctxlab.servers.loopback import LOOPBACK

_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")  # a tunnel changes the port


def same_origin_only(app: ASGIApp) -> ASGIApp:
    """Wrap the app. CORS would only hide the reply, after the request had taken effect."""

    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _is_local(Headers(scope=scope)):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})  # before the handshake, this is HTTP 403
        else:
            refusal = "This server answers only its own pages, at 127.0.0.1 or localhost."
            await PlainTextResponse(refusal, 403)(scope, receive, send)

    return checked


def _is_local(headers: Headers) -> bool:
    host = headers.get("host", "")
    return bool(_LOCAL_HOST.fullmatch(host)) and headers.get("origin") in (None, f"http://{host}")


if __name__ == "__main__":
    factory, port = import_from_string(sys.argv[1]), int(sys.argv[2])
    uvicorn.run(same_origin_only(factory()), host=LOOPBACK, port=port, access_log=False)
