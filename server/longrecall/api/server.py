"""Runs the server: it listens at once, opens the memory meanwhile, and stops gracefully."""

import gc
import signal
import socket
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future

import uvicorn
from threadpoolctl import threadpool_limits

from longrecall.api.app import create_app
from longrecall.api.connections import KEEP_ALIVE_SECONDS, protocol_for, raise_descriptor_limit
from longrecall.api.service import Service
from longrecall.errors import SetupError, Unavailable
from longrecall.folder import DataFolder
from longrecall.memory import Memory
from longrecall.memory.announcement import announce
from longrecall.settings import Settings

_GRACE_SECONDS = 20


def serve(settings: Settings, on_ready: Callable[[str], None]) -> None:
    """Returns after SIGINT or SIGTERM. `on_ready` is given the server's URL."""
    folder, opening = DataFolder(settings.data), Future[Memory]()
    folder.refuse_if_served()
    listener = listen(settings.host, settings.port)
    service = Service(settings, opening)
    server = server_for(service)
    failures: list[Exception] = []

    def open_memory() -> None:
        try:
            opening.set_result(Memory.open(settings))
        except Exception as error:  # noqa: BLE001 (raised again in the main thread)
            opening.set_exception(error)
            server.should_exit = True
            return
        try:
            announce(folder, url := url_of(listener), lambda: service.admin_key)
        except (Unavailable, OSError) as error:
            failures.append(error)
            server.should_exit = True
            return
        # What is loaded by now is never freed, and would slow every full garbage collection.
        gc.freeze()
        # One recall makes a few thousand objects, and none of them needs the collector.
        gc.set_threshold(20_000)
        on_ready(url)

    # A recall lets go of the GIL often, and must not wait 5 ms each time behind a bulk write.
    sys.setswitchinterval(0.001)
    # A recall's products of matrices are small, and BLAS's threads would spin on others' cores.
    threadpool_limits(1, "blas")
    # uvicorn raises a signal again once it has stopped, which must not end the process yet.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, server.handle_exit)
    threading.Thread(target=open_memory, name="Opening", daemon=True).start()
    server.run([listener])
    if opening.done():
        opening.result().close()
    if failures:
        raise failures[0]


def server_for(service: Service) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(service),
        # The other half of the descriptors is for the stores, uploads and the language model.
        http=protocol_for(raise_descriptor_limit() // 2),
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    return _Server(config, service)


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.stopping = True
        await super().shutdown(sockets)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
