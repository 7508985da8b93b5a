"""Who may ask the hub server for what. Every request passes here before any of its body is read."""

import ipaddress
import secrets
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from .names import HubError

LARGEST_COMMIT = 1_000_000_000  # bytes on the wire, where base64 adds a third
LARGEST_OTHER_BODY = 5_000_000


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


@dataclass(frozen=True)
class Guard:
    host: str  # the address that the server listens on
    token: str

    def check(self, method: str, path: str, headers: Mapping[str, str]) -> None:
        if not self._knows_host(headers.get("host", "")):
            raise HubError("This server does not answer to that Host header.", "Forbidden")
        is_read = method in ("GET", "HEAD") or path.split("/")[5:6] == ["paths-info"]
        is_open = is_read and is_loopback(self.host) and path != "/api/whoami-v2"
        if not is_open and not self.has_token(headers):
            raise HubError("This needs the token that the server printed. Export it as HF_TOKEN.", "Forbidden")
        if "transfer-encoding" in headers:
            raise HubError("A body must state its length.", "LengthRequired")
        limit = LARGEST_COMMIT if path.split("/")[5:6] == ["commit"] else LARGEST_OTHER_BODY
        if int(headers.get("content-length", 0)) > limit:
            raise HubError(f"The body is over the limit of {limit:,} bytes. `lmlab hub push` has none.", "TooLarge")

    def has_token(self, headers: Mapping[str, str]) -> bool:
        return secrets.compare_digest(headers.get("authorization", "").encode(), f"Bearer {self.token}".encode())

    def _knows_host(self, header: str) -> bool:
        """A web page could otherwise reach the server by pointing a name of its own at this machine."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        if is_loopback(self.host):
            return is_loopback(name)
        return bool(_address(name)) or name in ("localhost", self.host.lower(), socket.gethostname().lower())
