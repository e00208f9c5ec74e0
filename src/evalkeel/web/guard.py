"""Who may talk to the dashboard."""

import hmac
import ipaddress
import secrets
import socket
from collections.abc import Iterable

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from evalkeel.base.errors import InputError
from evalkeel.base.redaction import remember_secret
from evalkeel.report.html.rendering import POLICY

TOKEN_VARIABLE = "EVALKEEL_TOKEN"
_SHORTEST_TOKEN = 16
_HEADERS = {
    "Content-Security-Policy": f"{POLICY}; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with no-referrer, our own forms would have no Origin
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Only a server that this machine alone can reach goes without a token."""

    def __init__(self, host: str, names: Iterable[str] = (), token: str | None = None) -> None:
        if token and len(token) < _SHORTEST_TOKEN:
            raise InputError(f"{TOKEN_VARIABLE} needs at least {_SHORTEST_TOKEN} characters.")
        self._names = {name.lower() for name in names}
        self._private = _is_loopback(host) and not self._names
        if not _is_loopback(host):
            self._names |= {host.lower(), socket.gethostname().lower()}
        self.token = token or (None if self._private else secrets.token_urlsafe(24))
        remember_secret(self.token)

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        if not self._is_ours(host):
            raise web.HTTPForbidden(text="Unknown host name. Allow it with --allow-host NAME.")
        if _is_foreign(request, host):
            raise web.HTTPForbidden(text="This request did not come from the dashboard's pages.")
        if self.token:
            self._check_token(request, self.token, host)
        return await handler(request)

    def _is_ours(self, host: str) -> bool:
        """Another site can point its own name at this address, so no unknown name will do."""
        try:
            name = URL.build(scheme="http", authority=host).raw_host or ""
        except ValueError:
            return False
        known = name in self._names or _is_loopback(name)
        return "@" not in host and (known or (not self._private and _address(name) is not None))

    def _check_token(self, request: web.Request, token: str, host: str) -> None:
        def matches(given: str | None) -> bool:
            return hmac.compare_digest((given or "").encode(errors="replace"), token.encode())

        # Browsers share cookies between ports, and each server has a token of its own.
        port = host.rpartition(":")[2]
        cookie = f"evalkeel_token_{port if port.isascii() and port.isdecimal() else ''}"
        if request.method == "GET" and matches(request.query.get("token")):
            # The token moves from the address, where it could be seen or copied, to a cookie.
            rest = request.rel_url.without_query_params("token")
            onward = web.HTTPSeeOther("/" + str(rest).lstrip("/\\"))
            onward.set_cookie(cookie, token, httponly=True, samesite="Lax")
            raise onward
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not (matches(request.cookies.get(cookie)) or matches(bearer)):
            raise web.HTTPUnauthorized(
                text="This dashboard needs its token. Add ?token=TOKEN to the address.\n"
                "需要访问令牌。请在地址后加上 ?token=令牌。",
                headers={"WWW-Authenticate": "Bearer"},
            )


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-cache")


def _is_foreign(request: web.Request, host: str) -> bool:
    """Another site may link to a page, and do nothing else."""
    origin = request.headers.get("Origin")
    if origin is not None or request.method not in ("GET", "HEAD"):
        return (origin or "").lower() not in (f"http://{host.lower()}", f"https://{host.lower()}")
    site, target = (request.headers.get(f"Sec-Fetch-{name}") for name in ("Site", "Dest"))
    return site in ("cross-site", "same-site") and target != "document"


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name.lower() == "localhost"
