"""Who may see the page."""

import hmac
import ipaddress
import os
import socket
from base64 import b64decode
from pathlib import Path

from aiohttp import hdrs, web
from pydantic import Field

from cladecast.errors import InputError
from cladecast.settings import Settings

TOKEN_VARIABLE = "CLADECAST_TOKEN"
MIN_TOKEN = 16


class PageSettings(Settings):
    """Holds no secret: the token is read from the environment or its file when the server starts."""

    port: int = Field(8080, ge=0, le=65535, description="The page's port; 0 picks a free one.")
    listen: str = Field("127.0.0.1", min_length=1, description="The page's address. Any but loopback needs a token.")
    token_file: Path | None = Field(None, description=f"The token that visitors must give. Or set {TOKEN_VARIABLE}.")
    allow_host: tuple[str, ...] = Field((), description="A DNS name under which the page is visited. Repeatable.")


class Access:
    def __init__(self, settings: PageSettings) -> None:
        self._token = _read_token(settings.token_file)
        self._local = _is_loopback(settings.listen)
        if not self._local and not self._token:
            raise InputError(
                f"--listen {settings.listen} would show the samples to other machines, so it needs a token: "
                f"set {TOKEN_VARIABLE} or give --token-file"
            )
        own = () if self._local else (settings.listen, socket.gethostname())
        self._names = {_host_name(name) for name in (*own, *settings.allow_host)}

    def check(self, request: web.Request) -> None:
        # Another site can point a DNS name of its own at this address, but it cannot do that with a bare address.
        name = _host_name(request.headers.get(hdrs.HOST, ""))
        if not (_is_loopback(name) or name in self._names or (not self._local and _address(name))):
            raise web.HTTPForbidden(text="The page is not served under this name. Add the name with --allow-host.\n")
        if self._token and not hmac.compare_digest(_offered_token(request), self._token):
            challenge = {hdrs.WWW_AUTHENTICATE: 'Basic realm="cladecast", charset="UTF-8"'}
            raise web.HTTPUnauthorized(headers=challenge, text="Give the token as the password, with any user name.\n")


def _read_token(path: Path | None) -> bytes:
    try:
        token = (path.read_text("utf-8-sig") if path else os.environ.get(TOKEN_VARIABLE, "")).strip()
    except (OSError, UnicodeError):
        # Not even the path is shown, since it may be a token given by mistake.
        raise InputError("--token-file is not a readable UTF-8 file") from None
    if (token or path) and (len(token) < MIN_TOKEN or not token.isprintable()):
        raise InputError(f"the token must be one line of at least {MIN_TOKEN} characters; try `openssl rand -hex 16`")
    return token.encode()


def _offered_token(request: web.Request) -> bytes:
    scheme, _, credentials = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip().encode(errors="replace")
    try:
        return b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""


def _host_name(host: str) -> str:
    """Without its port, brackets or final dot."""
    name, colon, port = host.strip().lower().rpartition(":")
    has_port = colon and port.isdecimal() and (":" not in name or name.endswith("]"))
    return (name if has_port else name + colon + port).strip("[]").removesuffix(".")


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    return address.is_loopback if (address := _address(name)) else name == "localhost"
