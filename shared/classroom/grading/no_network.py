"""Keeping a notebook that sets up a provider of its own from reaching it during grading.

This prevents accidents. It is not a sandbox: a child process, for one, is not covered.
"""

import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil

_LOOPBACK = (None, "", "localhost", "127.0.0.1", "::1", b"localhost", b"127.0.0.1", b"::1")
_REFUSAL = "grading is offline, so a notebook can reach only the servers that it started"


def refuse_other_servers() -> None:
    look_up = socket.getaddrinfo

    def guarded_look_up(host: Any, *arguments: Any, **options: Any) -> Any:
        if host not in _LOOPBACK:
            raise socket.gaierror(socket.EAI_FAIL, _REFUSAL)
        return look_up(host, *arguments, **options)

    socket.getaddrinfo = guarded_look_up
    for name in ("connect", "connect_ex"):
        setattr(socket.socket, name, _guarded(getattr(socket.socket, name)))


def _guarded(connect: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(self: socket.socket, address: Any) -> Any:
        is_network = self.family in (socket.AF_INET, socket.AF_INET6)
        if is_network and not (address[0] in _LOOPBACK and _is_own_port(address[1])):
            raise ConnectionRefusedError(_REFUSAL)
        return connect(self, address)

    return guarded


def _is_own_port(port: int) -> bool:
    this = psutil.Process()
    for process in [this, *this.children(recursive=True)]:
        with suppress(psutil.Error):
            if any(each.laddr.port == port for each in process.net_connections("tcp")):
                return True
    return False
