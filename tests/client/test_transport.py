import asyncio
import json
import shutil
import ssl
import subprocess
import threading
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from longrecall import AsyncClient, Client, errors


def test_an_unknown_option_is_sent_on_through_a_given_transport():
    bodies = []

    def answer(request):
        bodies.append(json.loads(request.content))
        return httpx.Response(200, json={"hits": []})

    options = {"url": "http://a.invalid", "key": "k", "transport": httpx.MockTransport(answer)}
    assert Client(**options).search("ana", "x", as_of=date(2026, 3, 1)) == []
    assert asyncio.run(AsyncClient(**options).search("ana", "x", as_of="2026-03-01")) == []
    assert bodies == [{"query": "x", "as_of": "2026-03-01"}] * 2
    with pytest.raises(errors.InvalidInput, match="JSON"):
        Client(**options).search("ana", "x", as_of=object())
    with pytest.raises(errors.SetupError, match="transport"):
        Client(**options, verify=False)


def test_a_proxy_is_used_only_when_it_is_given(server, monkeypatch):
    targets = []

    class Proxy(BaseHTTPRequestHandler):
        def do_DELETE(self):
            targets.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"deleted": 7}')

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HTTP_PROXY", url := f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("no_proxy", "")
        for given, deleted in (None, 0), (url, 7):
            with Client(server.url, server.key, proxy=given) as client:
                assert client.forget_user("..") == deleted
        proxy.shutdown()
    assert targets == [f"{server.url}/v1/users/%2E%2E"]


@pytest.mark.parametrize(
    ("url", "verify", "loads"),
    [
        (None, True, False),
        ("http://a.invalid", True, False),
        ("https://a.invalid", True, True),
        ("https://a.invalid", ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), False),
    ],
)
def test_certificates_are_loaded_only_when_they_are_needed(url, verify, loads, monkeypatch):
    loaded = []
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *a: loaded.append(a))
    Client(url, "k", verify=verify).close()
    assert bool(loaded) == loads


@pytest.mark.parametrize("kind", [Client, AsyncClient])
@pytest.mark.parametrize(
    "proxy", ["127.0.0.1:3128", "ftp://ana:PLUMTREE@127.0.0.1", "http://", "http://a:b", 3128]
)
def test_a_proxy_that_is_no_url_is_refused_without_quoting_it(kind, proxy):
    with pytest.raises(errors.SetupError, match="`proxy` must be a URL") as refusal:
        kind("http://a.invalid", "k", proxy=proxy)
    assert "PLUMTREE" not in str(refusal.value)


def test_a_transport_of_the_other_kind_is_refused():
    with pytest.raises(errors.SetupError, match="blocking `transport`"):
        Client("http://a.invalid", "k", transport=httpx.AsyncHTTPTransport(verify=False))
    with pytest.raises(errors.SetupError, match="async `transport`"):
        AsyncClient("http://a.invalid", "k", transport=httpx.HTTPTransport(verify=False))


@pytest.fixture
def self_signed(tmp_path):
    """The URL of a server whose certificate nobody trusts, and a list of its connections."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    key, certificate, connections = tmp_path / "key.pem", tmp_path / "certificate.pem", []
    making = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run([*making, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    class Server(HTTPServer):
        def get_request(self):
            connection, address = super().get_request()
            connections.append(address)
            return context.wrap_socket(connection, server_side=True), address

    with Server(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}", connections
        server.shutdown()


def test_a_certificate_that_is_refused_is_named_and_not_tried_again(self_signed):
    url, connections = self_signed
    with pytest.raises(errors.SetupError, match=r"certificate of https.*self.signed"):
        Client(url, "k").search("ana", "x")
    with pytest.raises(errors.SetupError, match=r"certificate of https.*self.signed"):
        asyncio.run(AsyncClient(url, "k").search("ana", "x"))
    assert len(connections) == 2


def test_https_to_a_plain_server_is_called_so(server):
    with pytest.raises(errors.SetupError, match="does not speak TLS"):
        Client(server.url.replace("http:", "https:"), "k").search("ana", "x")
