"""How to reach a provider: through which proxy, trusting whom, and waiting how long."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

CA_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
MINUTE_MS = 60_000
SECRET_HEADER_WORDS = ("auth", "key", "token", "secret", "cookie")
SHORTEST_KEY = 8  # shorter ones are placeholders such as "none", and hiding those would garble ordinary text


@dataclass(frozen=True)
class Network:
    proxy: str | None = field(default=None, repr=False)
    authorities: tuple[str, ...] = ()  # files or folders of certificates, besides the usual ones
    first_byte_timeout_ms: int = 10 * MINUTE_MS
    idle_timeout_ms: int = 5 * MINUTE_MS


def network_for(url: str, environment: Mapping[str, str]) -> Network:
    proxy = _proxy_for(url, environment)
    authorities = tuple(environment[name] for name in CA_VARIABLES if environment.get(name))
    if is_nearby(url):  # a CPU reads a long prompt slowly, and some servers hold back a call until it is whole
        return Network(proxy, authorities, 30 * MINUTE_MS, 15 * MINUTE_MS)
    return Network(proxy, authorities)


def secret_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """The credentials among these headers, without a scheme such as `Bearer`."""
    return {
        name: value.split()[-1]
        for name, value in headers.items()
        if value.strip() and any(word in name.lower() for word in SECRET_HEADER_WORDS)
    }


def is_nearby(url: str) -> bool:
    """Whether the server is on this machine or a private network."""
    host = urlsplit(url).hostname or ""
    if address := _address(host):
        return not address.is_global
    return "." not in host or host.endswith((".localhost", ".local", ".lan", ".internal"))


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _proxy_for(url: str, environment: Mapping[str, str]) -> str | None:
    def variable(name: str) -> str:
        return environment.get(name) or environment.get(name.upper(), "")

    parts = urlsplit(url)
    host = parts.hostname or ""
    proxy = variable(f"{parts.scheme}_proxy") or variable("all_proxy")
    if not proxy or host == "localhost" or ((address := _address(host)) and address.is_loopback):
        return None
    if any(_exempts(entry, host, parts.port) for entry in variable("no_proxy").replace(",", " ").split()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(entry: str, host: str, port: int | None) -> bool:
    if address := _address(host):
        try:
            return address in ipaddress.ip_network(entry.strip("[]"), strict=False)
        except ValueError:
            pass
    suffix = "." + entry.lower().lstrip("*.")
    return entry == "*" or f".{host}".endswith(suffix) or f".{host}:{port}".endswith(suffix)
