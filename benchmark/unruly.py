"""A TCP relay that makes any server reset, stall, trickle and restart."""

import asyncio
import contextlib
import random
import socket
import struct
from collections import Counter

# The chance that each strikes a piece of a response.
FAULTS = {"reset": 0.002, "close": 0.002, "stall": 0.002, "trickle": 0.004}
STALL_S = 3
OUTAGE_S = 2


class Relay:
    """Listens on `port` and relays to `upstream_port`. `faults` counts what it has done."""

    def __init__(self, port: int, upstream_port: int) -> None:
        self.port, self._upstream_port = port, upstream_port
        self.faults: Counter[str] = Counter()
        self._random = random.Random(0)
        self._clients: set[asyncio.StreamWriter] = set()

    async def start(self) -> None:
        self._listener = await asyncio.start_server(self._relay, "127.0.0.1", self.port)

    def stop(self) -> None:
        self._listener.close()
        for client in self._clients:
            client.transport.abort()

    async def restart(self) -> None:
        self.faults["restart"] += 1
        self.stop()
        await asyncio.sleep(OUTAGE_S)
        await self.start()

    async def _relay(self, requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        self._clients.add(client)
        responses, server = await asyncio.open_connection("127.0.0.1", self._upstream_port)
        directions = [asyncio.create_task(self._forward(requests, server)),
                      asyncio.create_task(self._mangle(responses, client))]
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.wait(directions, return_when=asyncio.FIRST_COMPLETED)
        for direction in directions:
            direction.cancel()
        self._clients.remove(client)
        client.close()
        server.close()

    async def _forward(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError):
            while data := await source.read(1 << 16):
                sink.write(data)
                await sink.drain()

    async def _mangle(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError):
            while data := await source.read(1 << 16):
                fault, = self._random.choices(
                    [*FAULTS, "none"], [*FAULTS.values(), 1 - sum(FAULTS.values())])
                self.faults[fault] += 1
                if fault == "reset":
                    sink.get_extra_info("socket").setsockopt(
                        socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                if fault in ("reset", "close"):
                    sink.write(data[:self._random.randrange(len(data))])
                    return
                if fault == "stall":
                    await asyncio.sleep(self._random.uniform(0, STALL_S))
                step = len(data) // 50 + 1 if fault == "trickle" else len(data)
                for at in range(0, len(data), step):
                    await asyncio.sleep(0.01 if at else 0)
                    sink.write(data[at:at + step])
                    await sink.drain()
