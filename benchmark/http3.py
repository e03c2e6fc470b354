"""The `http3` section. Each row names its server and peer, which depend on what is installed."""

import math
import socket
import statistics
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from . import quic_servers
from .generators import GENERATORS, Job, Load
from .network import LINK
from .processes import TACTUS, Child, Unavailable
from .rig import FEW, GRACE_S, MANY, Contender, Rig, per_connection
from .servers import Server, serving
from .table import Figure, Row, ahead_of, at_least, at_most, within

LARGE_BYTES = 128 * 1024
# In a capture, only requests and responses are frames of this many bytes or a few more.
MARKED_BYTES = 600
EVERY_PROTOCOL, SO_RCVBUFFORCE, SO_TIMESTAMPNS = 3, 33, 35


def http3(rig: Rig) -> Iterator[Row]:
    has_nginx = quic_servers.nginx_has_http3()
    name = "nginx" if has_nginx else "caddy"

    def server(body_bytes: int, on_veth: bool = False) -> Server:
        return (quic_servers.nginx(body_bytes, on_veth=on_veth) if has_nginx
                else quic_servers.caddy("3" * body_bytes, on_veth))

    has_h2load = _h2load_has_quic(rig, server(1))
    for measure, body_bytes, streams, requests_per_s in [
            ("Small HTTP/3 requests per CPU second, 1 stream", 1, 1, 10_000),
            ("Small HTTP/3 requests per CPU second, 32 streams", 1, 32, 100_000),
            ("128 KB HTTP/3 responses per CPU second", LARGE_BYTES, 4, 3000)]:
        load = Load(16, depth=streams, protocol="http3", requests_per_s=requests_per_s)
        if has_h2load:
            peer, where, host = "h2load", f"16 connections to {name}", server(body_bytes)
        else:  # ngtcp2's client takes all the streams that a server allows, and caddy has no limit
            peer, load = "gtlsclient", replace(load, connections=1)
            where = "1 connection to " + (name if has_nginx else "gtlsserver")
            host = (quic_servers.nginx(body_bytes, streams) if has_nginx
                    else quic_servers.ngtcp2(body_bytes, streams))
        yield Row(f"{measure}, {where}", rig.compare(host, load, peer).per_cpu_second(),
                  [at_least(2, peer) if body_bytes == 1 else ahead_of(peer)])

    marked = server(MARKED_BYTES, on_veth=True)
    yield Row(f"HTTP/3 p50 that tactus adds at 10,000 req/s to {name}, µs",
              {"tactus": _added_us(rig, marked, "http3"),
               "HTTP/2": _added_us(rig, marked, "http2")}, [within(10, "HTTP/2")])
    yield from _memory(rig, server(1), name, has_h2load)


def _h2load_has_quic(rig: Rig, server: Server) -> bool:
    try:
        return bool(rig.run(Contender(server, Load(1, protocol="http3", seconds=1), "h2load")))
    except Unavailable:
        return False


def _memory(rig: Rig, server: Server, name: str, has_h2load: bool) -> Iterator[Row]:
    def contenders(count: int) -> dict[str, Contender]:
        load = Load(count, count // 2, protocol="http3", watch_memory=True,
                    seconds=6 if count == MANY else 2)
        # h2load's time includes its handshakes.
        peer = Contender(server, replace(load, seconds=load.seconds + count // 1000), "h2load")
        return {"tactus": Contender(server, load), **({"h2load": peer} if has_h2load else {})}

    few, many = (rig.alternate(contenders(count), 1, subjects=()) for count in (FEW, MANY))
    figures = per_connection(few, many, lambda run: max(run.rss_bytes))
    figures.setdefault("h2load", Unavailable("has no QUIC, and gtlsclient has one connection"))
    yield Row(f"Bytes for each HTTP/3 connection to {name}, at 10,000", figures,
              [at_most(1, "h2load")])
    growth = many.figures(lambda run: max(run.rss_bytes) / max(run.rss_bytes[:-30]))
    yield Row("Its memory, over that of 3 s before the end", {"tactus": growth["tactus"]},
              [at_most(1.05)])


def _added_us(rig: Rig, server: Server,
              protocol: Literal["http2", "http3"]) -> Figure | Unavailable:
    """The reported p50, less that on the wire, which holds the server's time for its protocol."""
    load = Load(32, 10_000, protocol=protocol, body=rig.body(MARKED_BYTES), options=("-T2s",))
    try:
        with (serving(server, rig.generator_cpu, rig.server_cpu, rig.folder) as (_, url),
              socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as capture):
            capture.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 29)
            capture.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
            capture.bind((LINK, EVERY_PROTOCOL))
            job = Job(load, url, 2, rig.generator_cpu, rig.folder, TACTUS)
            with Child(GENERATORS["tactus"].command(job), rig.generator_cpu) as child:
                sample = GENERATORS["tactus"].parse(job, child.wait(GRACE_S).stdout)
            trips_us = list(_round_trips_us(capture))
    except Unavailable as reason:
        return reason
    if not sample.held:
        return Unavailable("the rate was not held")
    if not math.isclose(len(trips_us), sample.requests, rel_tol=0.02):
        return Unavailable(f"{len(trips_us):,} of {sample.requests:,} responses were captured")
    return Figure(sample.p50_us - statistics.median(trips_us), sample.errors > 0)


def _round_trips_us(capture: socket.socket) -> Iterator[float]:
    """A connection has one request at a time, so its response is the next marked frame to it."""
    capture.setblocking(False)
    sent_ns: dict[bytes, int] = {}
    while True:
        try:
            packet, ((_, _, stamp),), _, link = capture.recvmsg(2000, socket.CMSG_SPACE(16))
        except BlockingIOError:
            return
        if not MARKED_BYTES < len(packet) < MARKED_BYTES + 400:
            continue
        seconds, nanoseconds = struct.unpack("qq", stamp)
        now_ns, source_port, port = seconds * 10**9 + nanoseconds, packet[20:22], packet[22:24]
        if link[2] == socket.PACKET_OUTGOING:
            sent_ns[source_port] = now_ns
        elif port in sent_ns:
            yield (now_ns - sent_ns.pop(port)) / 1000
