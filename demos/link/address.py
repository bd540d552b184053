"""Where a board is, as people type it."""

import re
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from assets.core.errors import Misuse

FORMS = "a serial device, socket://host:port, ssh://[user@]host[:port], a saved name, or sim:MODEL"


class Address(NamedTuple):
    kind: Literal["device", "socket", "ssh", "sim"]
    # The device's path, the host, or the model.
    place: str
    port: int = 0
    user: str = ""

    @property
    def endpoint(self) -> str:
        host = f"[{self.place}]" if ":" in self.place else self.place
        return host if (self.kind, self.port) == ("ssh", 22) else f"{host}:{self.port}"

    def __str__(self) -> str:
        user = f"{self.user}@" if self.user else ""
        if self.kind in ("socket", "ssh"):
            return f"{self.kind}://{user}{self.endpoint}"
        return f"sim:{self.place}" if self.kind == "sim" else user + self.place


def parse_address(text: str) -> Address | None:
    """Returns None for text that can only be a saved name."""
    text = text.strip()
    if re.fullmatch(r"sim(:.*)?", text, re.IGNORECASE):
        return Address("sim", text[4:].strip() or "u96v2")
    if "://" in text:
        return _url(text)
    if port := re.fullmatch(r"(?is)(?:([\w.-]+)@)?((?:\.{0,2}/|\\\\\.\\).*|COM\d+)", text):
        return Address("device", port[2], user=port[1] or "")
    if re.fullmatch(r"(\S+@)?(\d+(\.\d+){3}|\S+\.local)(:\d+)?|root@\S+", text):
        return _url(f"ssh://{text}")
    return None


def _url(text: str) -> Address:
    # The text is not repeated, as a mistyped one may hold a password.
    malformed = Misuse("bad-address", "That is not a board's address.", f"Give {FORMS}.")
    try:
        url = urlsplit(text)
        host, port = url.hostname, url.port
        # As the resolver will, which raises no OSError for an empty or overlong label.
        (host or "").encode("idna")
    except ValueError:
        raise malformed from None
    if url.password is not None:
        raise Misuse(
            "password-in-address",
            "An address must not hold a password, since other programs can read it there.",
            "Leave it out, and set DPUDECK_PASSWORD or type it when asked.",
        )
    has_more = url.path.strip("/") or url.query or url.fragment
    if host and port != 0 and not has_more and not re.search(r"[\s\[\]]", host):
        if url.scheme == "ssh":
            return Address("ssh", host, port or 22, url.username or "")
        if url.scheme == "socket" and port:
            return Address("socket", host, port, url.username or "")
    raise malformed
