"""Clients of a server, with the verbs and results of `Memory`."""

from longrecall.client.clients import AsyncClient, Client

__all__ = ["AsyncClient", "Client"]
