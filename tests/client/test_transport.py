import asyncio
import json
import ssl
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
