"""Real TCP between two network namespaces, on a link that loses and delays packets.

The truth is what tcpdump saw on the client's side. A request leaves when its first byte first does,
and a response has arrived when all of it can be read in order.
"""

import bisect
import collections
import itertools

import pytest

from harness import decode_histograms, run
from harness.network import SYN, Network, needs_root

pytestmark = needs_root

BODY_SIZE = 20_000  # fourteen segments, and two TLS records


class Stream:
    """One direction of a connection: its bytes as `data`, and when each could be read."""

    def __init__(self, segments):
        self.data, self._sizes, self._times_ns, early = bytearray(), [], [], []
        first = next(each.sequence + 1 for each in segments if each.flags & SYN)
        for segment in (each for each in segments if each.payload):
            early = sorted([*early, ((segment.sequence - first) % 2**32, segment.payload)])
            while early and early[0][0] <= len(self.data):
                offset, payload = early.pop(0)
                self.data += payload[len(self.data) - offset:]
            self._sizes.append(len(self.data))
            self._times_ns.append(segment.time_ns)

    def time_ns(self, offset):
        return self._times_ns[bisect.bisect_right(self._sizes, offset)]

    def frames(self, start, head_size, length_field):
        """Splits it into frames that state their length; gives each one's head, start and end."""
        while start + head_size <= len(self.data):
            head = self.data[start:start + head_size]
            end = start + head_size + int.from_bytes(head[length_field], "big")
            if end <= len(self.data):
                yield head, start, end
            start = end


# Each of these gives, for one connection, when each request left and when its response had arrived.

def http1_exchanges(sent, received):
    request_size = sent.data.index(b"\r\n\r\n") + 4
    response_size = received.data.index(b"\r\n\r\n") + 4 + BODY_SIZE
    return [(sent.time_ns(i * request_size), received.time_ns((i + 1) * response_size - 1))
            for i in range(len(sent.data) // request_size)]


def tls_exchanges(sent, received):
    def encrypted(stream):
        return [(start, end) for head, start, end in stream.frames(0, 5, slice(3, 5))
                if head[0] == 23]

    # A response begins with a record of the greatest size, and ends with the next one.
    ends = [end for (start, middle), (_, end) in itertools.pairwise(encrypted(received))
            if middle - start > 16384]
    _finished, *requests = encrypted(sent)
    return [(sent.time_ns(start), received.time_ns(end - 1))
            for (start, _), end in zip(requests, ends)]


def http2_exchanges(sent, received):
    preface_size, data, headers, end_stream = 24, 0, 1, 1
    ends = {bytes(head[5:]): end for head, _, end in received.frames(0, 9, slice(3))
            if head[3] == data and head[4] & end_stream}
    return [(sent.time_ns(start), received.time_ns(ends[bytes(head[5:])] - 1))
            for head, start, _ in sent.frames(preface_size, 9, slice(3)) if head[3] == headers]


Protocol = collections.namedtuple("Protocol", "scheme port options depth exchanges")
PROTOCOLS = {
    "http1": Protocol("http", 80, [], 1, http1_exchanges),
    "pipeline": Protocol("http", 80, ["-p3"], 3, http1_exchanges),
    "tls": Protocol("https", 443, ["-k"], 1, tls_exchanges),
    "http2": Protocol("http", 81, ["--http2", "--streams=3"], 3, http2_exchanges),
}


def start_server(network, nginx):
    address = network.server.address
    with network.server.entered():
        server = nginx(f"listen {address}:80; listen {address}:443 ssl; listen {address}:81 http2;"
                       "root .;", http="keepalive_requests 1000000;")
    (server.folder / "index.html").write_bytes(b"x" * BODY_SIZE)


def captured_run(network, protocol, *options):
    """Returns the result, each connection's exchanges, and the times of the capture's two ends."""
    server = (network.server.address, protocol.port)
    with network.client.capture() as capture:
        result = run(*options, *protocol.options, f"{protocol.scheme}://{server[0]}:{server[1]}/",
                     prefix=network.client.prefix, timeout=120)
    flows = collections.defaultdict(list)
    for segment in capture.segments:
        flows[segment.source, segment.destination].append(segment)
    connections = [protocol.exchanges(Stream(segments), Stream(flows[server, source]))
                   for (source, destination), segments in list(flows.items())
                   if destination == server and any(each.payload for each in segments)]
    return result, connections, (capture.segments[0].time_ns, capture.segments[-1].time_ns)


def in_rank_us(encoded_histogram):
    samples = []
    for value, count in decode_histograms(encoded_histogram):
        samples += [value] * (count - len(samples))
    return samples


def widest_spans_ns(exchanges, depth, first_ns, last_ns):
    """In a closed loop a request cannot begin before the response that makes room for it has
    arrived, and it has ended by the time that its own successor leaves. These limits lie close
    around the truth on an idle machine, and move apart by themselves on a busy one.
    """
    arrivals_ns = sorted(arrived_ns for _, arrived_ns in exchanges)
    earliest_ns = [first_ns] * depth + arrivals_ns
    latest_ns = [left_ns for left_ns, _ in exchanges[depth:]] + [last_ns] * depth
    return [latest_ns[bisect.bisect_right(arrivals_ns, arrived_ns) - 1] - earliest_ns[i]
            for i, (_, arrived_ns) in enumerate(exchanges)]


@pytest.mark.parametrize("loss", [0, 0.01, 0.05])
@pytest.mark.parametrize("name", PROTOCOLS)
def test_every_latency_is_what_a_capture_shows(cleanup, nginx, name, loss):
    protocol = PROTOCOLS[name]
    network = cleanup.enter_context(Network(loss=loss, delay_s=0.02))
    start_server(network, nginx)
    result, connections, ends_ns = captured_run(network, protocol, "-c8", "-n200")
    assert result["ledger"]["ok"] == 200

    least_ns = sorted(arrived - left for each in connections for left, arrived in each)
    most_ns = sorted(span for each in connections
                     for span in widest_spans_ns(each, protocol.depth, *ends_ns))
    measured_us = in_rank_us(result["latency_histogram"])
    assert least_ns[0] >= 40e6
    for rank, (least, measured, most) in enumerate(
            zip(least_ns, measured_us, most_ns, strict=True)):
        assert 0.998 * least <= measured * 1000 <= 1.002 * most, rank


def test_the_link_loses_and_reorders_packets(cleanup, nginx):
    network = cleanup.enter_context(Network(loss=0.05, reordering=0.1))
    start_server(network, nginx)
    with network.client.capture() as arrived, network.server.capture() as sent:
        run("-c4", "-n20", f"http://{network.server.address}/", prefix=network.client.prefix)

    def from_server(capture):
        return [(each.destination, each.sequence) for each in capture.segments
                if each.source == (network.server.address, 80)]

    assert 20 * BODY_SIZE / 1500 < len(from_server(arrived)) < len(from_server(sent))
    still_to_come = iter(from_server(sent))
    assert not all(each in still_to_come for each in from_server(arrived))
