"""Web links, in a form that is fit to show and to store."""

import hashlib
import os
import re
from urllib.parse import unquote, urlsplit

from assets.core.errors import Misuse

# AMD's links name their file in the query. Any other query may hold a token, under any name.
_PUBLIC_QUERY = re.compile(r"\?filename=[^&#;]*")
_PASSWORD = re.compile(r"(?<=://)[^/\s]*@")
_HIDDEN = re.compile(r"\?hidden-([0-9a-f]{16})$")


def without_password(text: str) -> str:
    return _PASSWORD.sub("", text)


def link_key(url: str) -> str:
    """Returns what tells one link from another. It is the same for a link and its hidden form."""
    if hidden := _HIDDEN.search(url):
        return hidden[1]
    return hashlib.sha256(os.fsencode(without_password(url))).hexdigest()[:16]


def without_secrets(url: str) -> str:
    """Returns the link with no password, and with `?hidden-KEY` in place of its query."""
    url = without_password(url)
    query = re.search(r"[?#].*", url, re.DOTALL)
    if not query or _PUBLIC_QUERY.fullmatch(query[0]):
        return url
    return f"{url[: query.start()]}?hidden-{link_key(url)}"


def is_hidden(url: str) -> bool:
    return bool(_HIDDEN.search(url))


def hide_secrets(text: str) -> str:
    """Hides them in each link of a message. urllib3 quotes a link from its path on."""
    links = r"""(https?://|url: /|['"]/(?=[^\s#]*\?))\S*[^\s'".,:?)]"""
    return re.sub(links, lambda link: without_secrets(link[0]), without_password(text), flags=re.I)


def archive_name(url: str) -> str:
    """Returns the name of the archive that a link leads to, from its path or its query."""
    names = re.findall(r"[/=]([^/=?&#]+\.(?:zip|gz|tgz))(?![^?&#])", url)
    return names[-1] if names else re.split("[?#]", url)[0].rpartition("/")[2]


def url_name(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise Misuse("bad-source", f"That link is malformed: {error}.", "Copy it again.") from error
    return unquote(parts.path).rstrip("/").rpartition("/")[2] or parts.hostname or "download"
