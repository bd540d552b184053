"""A loopback web server for one file, with the faults that real ones have."""

import contextlib
import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

PAGE = b"<!DOCTYPE html><html><body>Shared with you</body></html>"
FILE = "/sites/ET-Downloads/Shared Documents/card.zip"
NAMED = 'attachment; filename="card.zip"'


class Server(ThreadingHTTPServer):
    """`/card.zip` or any xz is the file. `/share` and `/library` lead to it as SharePoint does."""

    def __init__(self, data, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.data = data
        self.drops = []  # each reply in turn ends after this many bytes
        self.ranges = "served"  # or "ignored", "refused", "shifted", "vague" (no length, no total)
        self.etags = True
        self.status = 200
        self.retry_after = None  # sent with a status other than 200
        self.chunked = False  # a reply with the whole file gives no length
        self.open_ended = False  # it gives neither a length nor chunks, and ends by closing
        self.location = None  # every request is redirected to this
        self.walled = False  # every form of the link gives a page
        self.hold_at = None  # replies wait at this offset until `release` is set
        self.held, self.release = threading.Event(), threading.Event()
        self.starts = []
        self.sent = 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def md5(self):
        return hashlib.md5(self.data).hexdigest()

    def url(self, path="/card.zip"):
        return f"http://127.0.0.1:{self.server_port}{path}"

    def stop(self):
        self.release.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        parts = urlsplit(self.path)
        query = parse_qs(parts.query)
        guest = "FedAuth=guest" in self.headers.get("Cookie", "") and not self.server.walled
        onward = {
            "/share": "/:u:/t/ET-Downloads/EQbm5A3J",
            "/library": f"/sites/ET-Downloads/Forms/AllItems.aspx?id={FILE.replace(' ', '%20')}",
        }
        if parts.path in onward:
            self.reply(302, {"Location": onward[parts.path], "Set-Cookie": "FedAuth=guest; path=/"})
        elif self.server.location:
            self.reply(302, {"Location": self.server.location})
        elif self.server.status != 200:
            self.reply(self.server.status, {"Retry-After": self.server.retry_after})
        elif (
            parts.path == "/card.zip"
            or parts.path.endswith(".xz")
            or (guest and parts.path.startswith("/:u:/") and query.get("download") == ["1"])
            or (guest and parts.path.endswith("/download.aspx") and query["SourceUrl"] == [FILE])
        ):
            self.send_file()
        else:
            self.reply(200, {"Content-Type": "text/html; charset=utf-8"}, PAGE)

    def reply(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def send_file(self):
        server, data = self.server, self.server.data
        asked = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        start = int(asked[1]) if asked and server.ranges != "ignored" else 0
        if start and (server.ranges == "refused" or start >= len(data)):
            self.reply(416, {"Content-Range": f"bytes */{len(data)}"})
            return
        headers = {
            "Content-Length": len(data) - start,
            "Content-Disposition": None if self.path.endswith(".xz") else NAMED,
        }
        if server.etags:
            headers["ETag"] = f'"{server.md5}"'
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
            if server.ranges == "vague":
                vague = f"bytes {start}-{len(data) - 1}/*"
                headers |= {"Content-Length": None, "Content-Range": vague}
        elif server.open_ended:
            headers["Content-Length"] = None
        elif server.chunked:
            headers |= {"Content-Length": None, "Transfer-Encoding": "chunked"}
            data = b"%x\r\n%b\r\n0\r\n\r\n" % (len(data), data)
        server.starts.append(start)
        self.reply(206 if start else 200, headers)
        body = data[start + 7 if start and server.ranges == "shifted" else start :]
        body = body[: server.drops.pop(0)] if server.drops else body
        before = len(body) if server.hold_at is None else max(0, server.hold_at - start)
        with contextlib.suppress(ConnectionError):
            self.send_counted(body[:before])
            if body[before:]:
                server.held.set()
                server.release.wait()
                self.send_counted(body[before:])

    def send_counted(self, data):
        self.server.sent += len(data)
        self.wfile.write(data)
