import pytest

from longrecall import Client
from longrecall.errors import InvalidInput
from longrecall.settings import Settings


def test_the_port_variable_that_kubernetes_sets_is_not_taken_for_ours(monkeypatch):
    monkeypatch.setenv("LONGRECALL_PORT", "tcp://10.0.0.1:9000")
    assert (Settings.load().port, Settings.load(port=80).port) == (8765, 80)


def test_a_client_ignores_a_servers_settings(server, monkeypatch):
    monkeypatch.setenv("LONGRECALL_PORT", "eighty")
    monkeypatch.setenv("LONGRECALL_SESSION_TTL", "soon")
    with pytest.raises(InvalidInput, match="port"):
        Settings.load()
    with Client(server.url, server.key) as client:
        assert client.status().messages == 0
