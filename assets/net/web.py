"""One HTTP request for a file: through cookies and sharing pages, and quick to cancel."""

import contextlib
import queue
import re
import ssl
import threading
from collections.abc import Generator, Iterator
from email.message import Message
from typing import Any, NamedTuple
from urllib.parse import parse_qs, quote, urlencode, urlsplit

import requests
import truststore
import urllib3
from requests.adapters import HTTPAdapter

from assets.core.errors import Cancelled, DeckError
from assets.core.events import CancelFlag
from assets.core.links import hide_secrets, is_hidden, url_name, without_secrets

TIMEOUT_SECONDS = 30
CHUNK = 128 << 10
# How http.client and PySocks word a proxy's answer to a request for a connection.
_PROXY_REFUSAL = re.compile(
    r"Tunnel connection failed: (40[1357].*)"
    r"|(SOCKS5 authentication failed|All offered SOCKS5.*|0x02: .*|0x5[bcd]: .*)"
)


class Dropped(Exception):
    """A failure that may pass, so the request is worth repeating."""

    def __init__(self, reason: str, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class WebReply(NamedTuple):
    """A reply's head. `start` is where in the file its body begins, or None for no range."""

    start: int | None
    total: int | None
    version: str
    name: str
    # Nothing says where the file ends, so a cut looks like its end.
    open_ended: bool = False
    # The least that the file holds. A range tells that even if it gives the total as "*".
    end: int = 0


class _SystemRoots(HTTPAdapter):
    """Trusts the system's certificates, where a company puts its own, as well as requests'."""

    def __init__(self) -> None:
        super().__init__()
        self._context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def build_connection_pool_key_attributes(self, *request: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*request, **options)
        return host, {**pool, "ssl_context": self._context}


class Site:
    """Keeps its cookies from one request to the next."""

    def __init__(self, url: str, cancel: CancelFlag) -> None:
        self._url = url
        self._cancel = cancel
        self._session = requests.Session()
        # Offsets and sums refer to the bytes as published.
        self._session.headers["Accept-Encoding"] = "identity"
        self._session.mount("https://", _SystemRoots())
        self._session.hooks["response"].append(self._note_redirect)
        self._redirected_to = ""

    def close(self) -> None:
        self._session.close()

    def get(self, start: int) -> Generator[WebReply | bytes, None, None]:
        """Yields the reply, then the body. A thread does the waiting, as a socket ignores flags."""
        items: queue.Queue[WebReply | bytes | Exception | None] = queue.Queue(16)
        abandoned = CancelFlag()

        def pump() -> None:
            try:
                for item in self._exchange(start):
                    items.put(item)
                    if abandoned.is_set():
                        return
                items.put(None)
            except Exception as error:
                items.put(error)

        threading.Thread(target=pump, daemon=True).start()
        try:
            while not self._cancel.is_set():
                try:
                    item = items.get(timeout=0.2)
                except queue.Empty:
                    continue
                if item is None:
                    return
                if isinstance(item, Exception):
                    raise self._translate(item)
                yield item
            raise Cancelled("The download was interrupted.", "It resumes where it stopped.")
        finally:
            abandoned.set()
            with contextlib.suppress(queue.Empty):
                while True:
                    items.get_nowait()

    def _note_redirect(self, response: requests.Response, **_: object) -> None:
        self._redirected_to = response.headers["Location"] if response.is_redirect else ""

    def _exchange(self, start: int) -> Iterator[WebReply | bytes]:
        headers = {"Range": f"bytes={start}-"} if start else {}
        links = [self._url]
        for link in links:
            with self._session.get(
                link, headers=headers, stream=True, timeout=TIMEOUT_SECONDS
            ) as response:
                status = response.status_code
                if status == 407:
                    raise self._proxy_refused(f"{status} {response.reason}")
                if status in (408, 429) or status >= 500:
                    reason = f"the server answered {status} {response.reason}"
                    raise Dropped(reason, _retry_after(response))
                body = response.raw.stream(CHUNK, decode_content=False)
                first = next(body, b"")
                if status in (200, 401, 403) and _is_page(response, first):
                    if link == self._url:
                        links += _direct_forms(response)
                elif status in (200, 206) or (status == 416 and start):
                    yield _reply(response)
                    yield first
                    yield from body
                    return
                elif link == self._url:
                    raise self.failed(f"the server answered {status} {response.reason}")
        shown = without_secrets(self._url)
        raise DeckError(
            "web-page",
            "The link leads to a web page, not to the file.",
            f"Open {'your link' if is_hidden(shown) else shown} in a browser and save the file.",
        )

    def _translate(self, error: Exception) -> Exception:
        passing = (requests.ConnectionError, requests.Timeout, urllib3.exceptions.HTTPError)
        cause: BaseException = error
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        reason = hide_secrets(getattr(cause, "strerror", None) or str(cause))
        if self._redirected_to and isinstance(error, ValueError):
            target = without_secrets(self._redirected_to)[:200]
            return self.failed(f"the server redirects to a malformed address, {target!r}")
        if refusal := _PROXY_REFUSAL.search(reason):
            return self._proxy_refused(refusal[1] or refusal[2])
        if isinstance(cause, ssl.SSLCertVerificationError):
            return self.failed(
                f"the server's certificate is not trusted ({cause.verify_message})",
                "Check this computer's date. If your company inspects TLS, add its root "
                "certificate to the system, or name the file in REQUESTS_CA_BUNDLE.",
            )
        cut_short = isinstance(cause, ssl.SSLEOFError | ssl.SSLZeroReturnError)
        if cut_short or isinstance(error, urllib3.exceptions.ProtocolError):
            return Dropped("the connection broke")
        if isinstance(error, requests.exceptions.ProxyError) or "SOCKSHTTP" in str(error):
            return Dropped(f"no connection through the proxy ({reason})")
        if isinstance(error, passing) and not isinstance(error, requests.exceptions.SSLError):
            return Dropped(reason)
        return self.failed(reason) if isinstance(error, requests.RequestException) else error

    def _proxy_refused(self, answer: str) -> DeckError:
        return self.failed(
            f"the proxy refused it ({answer})",
            "If the proxy wants a login, set https_proxy and http_proxy to its address with "
            "USER:PASSWORD@ before the host. Or save the file with a browser, and name that.",
        )

    def failed(self, reason: str, fix: str = "Check the link in a browser.") -> DeckError:
        message = f"Cannot download {without_secrets(self._url)}: {reason.rstrip('. ')}."
        return DeckError("download-failed", message, fix)


def _retry_after(response: requests.Response) -> float:
    try:
        return urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except (urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        return 0


def _is_page(response: requests.Response, first: bytes) -> bool:
    """Tells a web page by its content, as some servers call every file HTML, or a page a zip."""
    said = "html" in response.headers.get("Content-Type", "").lower()
    if re.search(rb"[\x00-\x08]", first):
        return said and "Content-Encoding" in response.headers
    return said or bool(re.match(rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|!--|html|head|\?xml)", first))


def _direct_forms(page: requests.Response) -> list[str]:
    """Returns SharePoint's ways to the file behind a sharing link or a library page."""
    forms = []
    for hop in (*page.history, page):
        parts = urlsplit(hop.url)
        query = parse_qs(parts.query)
        file = query.get("id", [""])[0]
        if parts.path.lower().endswith(".aspx") and file.startswith("/"):
            site = re.match(r"(/(sites|teams|personal)/[^/]+)?", file)
            assert site
            script = quote(f"{site[0]}/_layouts/15/download.aspx")
            forms.append(parts._replace(path=script, query=urlencode({"SourceUrl": file})))
            forms.append(parts._replace(path=quote(file), query="download=1"))
        elif hop is page or parts.path.startswith("/:"):
            forms.append(parts._replace(query=urlencode({**query, "download": 1}, doseq=True)))
    return list(dict.fromkeys(form.geturl() for form in forms))


def _reply(response: requests.Response) -> WebReply:
    headers = response.headers
    disposition = Message()
    disposition["Content-Disposition"] = headers.get("Content-Disposition", "")
    name = disposition.get_filename() or url_name(response.url)
    version = headers.get("ETag") or headers.get("Last-Modified", "")
    if response.status_code == 200:
        length = headers.get("Content-Length", "")
        if length.isdecimal():
            return WebReply(0, int(length), version, name, end=int(length))
        return WebReply(0, None, version, name, open_ended=not response.raw.chunked)
    if served := re.match(r"bytes[ =](\d+)-(\d+)/(\d+)?", headers.get("Content-Range", "")):
        total = int(served[3]) if served[3] else None
        return WebReply(
            int(served[1]), total, version, name, not total, total or int(served[2]) + 1
        )
    return WebReply(None, None, version, name)
