"""Requests that are sent by hand, a piece at a time."""

import http.client
import json
import socket
from urllib.parse import urlsplit


def connect(server):
    address = urlsplit(server.url)
    return socket.create_connection((address.hostname, address.port), timeout=30)


def begin_post(server, path, length, key=None):
    """Returns once the key is accepted and the server waits for the body."""
    connection = connect(server)
    head = f"POST {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {key or server.key}\r\n"
    connection.sendall(f"{head}Content-Length: {length}\r\nExpect: 100-continue\r\n\r\n".encode())
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    return connection


def answer_on(connection):
    with http.client.HTTPResponse(connection) as response:
        response.begin()
        return response.status, json.load(response)
