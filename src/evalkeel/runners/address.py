"""Where a service lives, the key that it takes, and the proxy that leads there."""

import ipaddress
import os
import re
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from evalkeel.base.errors import InputError
from evalkeel.base.redaction import remember_secret, remember_secrets_in


def parse_url(typed: str) -> SplitResult:
    """A URL as people type it. With no scheme, a public name means https and all else http."""
    typed = typed.strip()
    try:
        if "://" not in typed:
            bare = urlsplit(f"//{typed}")
            public = re.search(r"\.[a-z]+$", bare.hostname or "") and bare.port in (None, 443)
            typed = f"{'https' if public else 'http'}://{typed}"
        remember_secrets_in(typed)
        url = urlsplit(typed)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url
    except ValueError:
        pass
    # The text is not quoted: a password in a URL that cannot be parsed cannot be masked.
    raise InputError(
        "the address is not an HTTP URL. Write it like http://localhost:8000/v1, "
        "and percent-encode any / ? # in a password."
    )


def join_url(base: str, path: str) -> str:
    """`path` under `base`, which may end in some or all of it already, and may have a query."""
    url = parse_url(base)
    root = url.path.rstrip("/")
    overlap = path
    while not root.endswith(overlap):
        overlap = overlap.rpartition("/")[0]
    return url._replace(path=root.removesuffix(overlap) + path, fragment="").geturl()


def read_key(variable: str) -> str | None:
    """The key in an environment variable. From now on it is masked in every message."""
    key = os.environ.get(variable, "").strip()
    remember_secret(key)
    return key or None


def proxy_for(url: SplitResult) -> str | None:
    """The proxy that the environment or the system names for `url`. Loopback has none."""
    host = url.hostname or ""
    if host == "localhost" or _is_within(host, ["127.0.0.0/8", "::1", "0.0.0.0"]):
        return None

    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc) or _is_within(host, proxies.get("no", "").split(",")):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    remember_secrets_in(proxy)
    return proxy


def _is_within(host: str, networks: list[str]) -> bool:
    for network in networks:
        with suppress(ValueError):  # a name, on either side
            if ipaddress.ip_address(host) in ipaddress.ip_network(network.strip(), strict=False):
                return True
    return False
