"""A UDP relay that makes any QUIC server lose, delay, repeat and damage datagrams, and restart."""

import asyncio
import contextlib
import random
import socket
from collections import Counter
from collections.abc import Iterator

from .unruly import OUTAGE_S, STALL_S

Peer = tuple[str, int]


def _waiting(source: socket.socket) -> Iterator[tuple[bytes, Peer]]:
    """All of them: with one for each turn of a busy loop, the relay would fall behind."""
    with contextlib.suppress(BlockingIOError):
        while True:
            yield source.recvfrom(1 << 16)


class UdpRelay:
    """Like unruly.Relay. After the fault `forget`, a connection never hears its server again."""

    # The chance that each strikes a datagram, in either direction.
    FAULTS = {"lose": 0.02, "stall": 0.002, "repeat": 0.002, "damage": 0.002, "forget": 0.0005}

    def __init__(self, port: int, upstream_port: int) -> None:
        self.port, self._upstream_port = port, upstream_port
        self.faults: Counter[str] = Counter()
        self._random = random.Random(0)
        self._upstreams: dict[Peer, socket.socket] = {}

    async def start(self) -> None:
        self._listener = socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._listener.bind(("127.0.0.1", self.port))
        asyncio.get_running_loop().add_reader(self._listener, self._from_client)

    def stop(self) -> None:
        for each in self._listener, *self._upstreams.values():
            asyncio.get_running_loop().remove_reader(each)
            each.close()
        self._upstreams.clear()

    async def restart(self) -> None:
        self.faults["restart"] += 1
        self.stop()
        await asyncio.sleep(OUTAGE_S)
        await self.start()

    def _from_client(self) -> None:
        for data, client in _waiting(self._listener):
            if client not in self._upstreams:
                upstream = socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
                self._upstreams[client] = upstream
                asyncio.get_running_loop().add_reader(upstream, self._from_server, client)
            self._mangle(data, self._upstreams[client], ("127.0.0.1", self._upstream_port), client)

    def _from_server(self, client: Peer) -> None:
        for data, _ in _waiting(self._upstreams[client]):
            self._mangle(data, self._listener, client, client)

    def _mangle(self, data: bytes, sender: socket.socket, to: Peer, client: Peer) -> None:
        def send() -> None:
            with contextlib.suppress(OSError):  # the relay may have stopped meanwhile
                sender.sendto(data, to)

        chances = self.FAULTS.values()
        fault, = self._random.choices([*self.FAULTS, "none"], [*chances, 1 - sum(chances)])
        self.faults[fault] += 1
        if fault == "forget":
            asyncio.get_running_loop().remove_reader(self._upstreams[client])
        if fault == "damage":
            at = self._random.randrange(len(data))
            data = data[:at] + bytes([data[at] ^ 1]) + data[at + 1:]
        if fault in ("stall", "repeat"):
            asyncio.get_running_loop().call_later(self._random.uniform(0, STALL_S), send)
        if fault not in ("lose", "stall"):
            send()
