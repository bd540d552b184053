"""Downloads through real proxies, and from a server whose root only the system knows."""

import socket
import ssl
import subprocess

import pytest

from assets.core.errors import DeckError
from assets.core.events import CancelFlag
from assets.net import download
from flasher.source.fetch import fetch
from flasher.source.naming import Source
from tests.assets.server import Server
from tests.rig.fixtures import tool
from tests.support import need, until

TINYPROXY = "Port {port}\nListen 127.0.0.1\nBasicAuth ada sesame\n"


@pytest.fixture
def secure(tmp_path, monkeypatch):
    """The link of a file behind TLS. Its root is in `root.pem`."""
    need("openssl")
    root, key = tmp_path / "root.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=company -addext"
    tool("openssl", *request.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", root)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(root, key)
    for name in ("no_proxy", "all_proxy", "http_proxy", "https_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    # OpenSSL's name for the system's store, which requests alone never reads.
    monkeypatch.setenv("SSL_CERT_FILE", str(root))
    monkeypatch.setattr(download, "PAUSES", (0,) * 6)
    server = Server(b"\0an image", context)
    yield server.url().replace("http:", "https:")
    server.stop()


def get(url):
    try:
        return fetch(Source("card", url), cancel=CancelFlag()).path.read_bytes()
    except DeckError as error:
        assert error.kind == "download-failed" and "wrong" not in error.message
        return f"{error.message} {error.fix}"


def test_the_systems_roots_are_trusted_and_no_others(secure, monkeypatch):
    with monkeypatch.context() as stranger:
        stranger.delenv("SSL_CERT_FILE")
        assert "certificate is not trusted (self-signed" in get(secure)
    assert "not trusted (Hostname mismatch" in get(secure.replace("127.0.0.1", "localhost"))
    assert get(secure) == b"\0an image"


@pytest.mark.parametrize("scheme", ["http", "socks5h"])
async def test_a_proxy_is_used_and_its_refusal_is_named(scheme, secure, tmp_path, monkeypatch):
    need("tinyproxy", "microsocks")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "conf").write_text(TINYPROXY.format(port=port))
    commands = {
        "http": ["tinyproxy", "-d", "-c", tmp_path / "conf"],
        "socks5h": f"microsocks -i 127.0.0.1 -p {port} -u ada -P sesame".split(),
    }

    def through(login):
        monkeypatch.setenv("all_proxy", f"{scheme}://{login}127.0.0.1:{port}")
        return get(secure)

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    assert "no connection through the proxy" in through("")
    with subprocess.Popen(commands[scheme], stdout=subprocess.DEVNULL) as proxy:
        try:
            await until(listening)
            assert "the proxy refused it" in through("")
            assert "the proxy refused it" in get(secure.replace("https:", "http:"))
            assert "the proxy refused it" in through("ada:wrong@")
            assert through("ada:sesame@") == b"\0an image"
        finally:
            proxy.kill()
