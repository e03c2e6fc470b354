"""HTTP/2 against nginx, nghttpd and a mock that writes its own frames."""

import dataclasses
import functools
import socket
import struct
import time

import hpack
import pytest

from harness import causes, free_port, run, wait_for_port, wait_until

DATA, HEADERS, RST_STREAM, SETTINGS, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = (
    0, 1, 3, 4, 6, 7, 8, 9)
END_STREAM, END_HEADERS = 1, 4
INTERNAL_ERROR, REFUSED_STREAM, CANCEL, ENHANCE_YOUR_CALM = 2, 7, 8, 11


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def fields(stream, *pairs, flags=0):
    block = hpack.Encoder().encode([hpack.NeverIndexedHeaderTuple(*pair) for pair in pairs])
    return frame(HEADERS, END_HEADERS | flags, stream, block)


def ok(stream):
    return fields(stream, (":status", "200")) + frame(DATA, END_STREAM, stream, b"ok")


def reset(stream, code):
    return frame(RST_STREAM, 0, stream, struct.pack(">I", code))


@dataclasses.dataclass
class Stream:
    id: int
    index: int  # among all of the server's streams
    fields: list
    arrived: float


def scripted(mock, handler, settings=b"", **options):
    """A mock that calls handler(connection, stream) for each HEADERS frame, and sends what it
    returns. It has `streams` and `resets`."""
    def serve(connection):
        decoder = hpack.Decoder()
        assert connection.read(24) == b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
        connection.send(frame(SETTINGS, 0, 0, settings) + frame(SETTINGS, 1, 0))
        while True:
            length, kind, _, number = struct.unpack(">IBBI", b"\0" + connection.read(9))
            payload = connection.read(length)
            if kind == RST_STREAM:
                server.resets.append((number, int.from_bytes(payload, "big")))
            elif kind == PING:
                connection.send(frame(PING, 1, 0, payload))
            elif kind == HEADERS:
                with server.lock:
                    stream = Stream(number, len(server.streams), decoder.decode(payload),
                                    time.monotonic())
                    server.streams.append(stream)
                connection.send(handler(connection, stream) or b"")

    server = mock(on_connect=serve, **options)
    server.streams, server.resets = [], []
    return server


@pytest.fixture
def h2(mock):
    return functools.partial(scripted, mock)


@pytest.mark.threaded
@pytest.mark.parametrize("tls", [False, True], ids=["clear", "tls"])
def test_nginx_recycles_connections_with_no_error(nginx, tls):
    server = nginx(listen="http2", log_format="$connection $server_protocol $status")
    result = run("--http2", "--streams=32", "-t2", "-c2", "-n5000", "-T20s", "-k", "-mPOST",
                 server.tls_url if tls else server.url)
    log = server.access_log()
    assert result["ledger"]["ok"] == len(log) == 5000 and not causes(result)
    assert {line.split(" ", 1)[1] for line in log} == {"HTTP/2.0 200"}
    assert len(set(log)) >= 5 and result["connections"]["reconnects"] >= 3


@pytest.mark.parametrize("tls", [False, True], ids=["clear", "tls"])
@pytest.mark.parametrize("window_bits", [12, 30])
def test_nghttpd_echoes_10_megabytes(spawn, certificates, tmp_path, tls, window_bits):
    port = free_port()
    identity = (certificates.server_key, certificates.server_cert) if tls else ("--no-tls",)
    spawn("nghttpd", "-a127.0.0.1", "--echo-upload", f"-w{window_bits}", f"-W{window_bits}", "-m2",
          "--padding=40", "-d", tmp_path, port, *identity)
    wait_for_port(port)
    result = run("--http2", "--streams=8", "-c1", "-n3", "-T40s", "-k", "--body-random=10M",
                 "--expect-echo", f"{'https' if tls else 'http'}://127.0.0.1:{port}/")
    assert result["ledger"]["ok"] == 3
    assert 30e6 < result["bytes"] < 31e6 and 30e6 < result["bytes_sent"] < 32e6


@pytest.mark.parametrize("path, sent", [("/a?b=1", "/a?b=1"), ("/{SEQ:7}", "/7")])
def test_the_head_becomes_fields(h2, path, sent):
    server = h2(lambda _, stream: ok(stream.id))
    run("--http2", "-c1", "-n1", "-HHost: a.test", "-HX-Case: Kept", "-HConnection: keep-alive",
        "-HKeep-Alive: 5", server.url + path)
    got = server.streams[0].fields
    assert got[:4] == [(":method", "GET"), (":authority", "a.test"), (":scheme", "http"),
                       (":path", sent)]
    assert ("x-case", "Kept") in got
    assert not {"host", "connection", "keep-alive"} & set(dict(got))


@pytest.mark.parametrize("value", ["2", " 2\t "], ids=["bare", "padded"])
def test_a_script_sees_the_final_response_alone(h2, tmp_path, value):
    server = h2(lambda _, stream: (
        fields(stream.id, (":status", "103"), ("early", "1"))
        + fields(stream.id, (":status", "201"), ("final", value))
        + frame(DATA, 0, stream.id, b"body")
        + fields(stream.id, ("trailer", "3"), flags=END_STREAM)))
    (tmp_path / "show.lua").write_text(f"""
        function response(status, headers, body)
            local file = io.open("{tmp_path}/seen", "w")
            for name, value in pairs(headers) do file:write(name, "=", value, " ") end
            file:write(status, " ", body)
            file:close()
        end""")
    result = run("--http2", "-c1", "-n1", "-s", tmp_path / "show.lua", server.url)
    assert result["statuses"] == {"201": 1}
    *seen, status, body = (tmp_path / "seen").read_text().split(" ")
    assert (sorted(seen), status, body) == (["final=2", "trailer=3"], "201", "body")


def test_streams_stay_within_the_servers_limit(h2):
    def answer_in_threes(_, stream):
        return b"".join(ok(stream.id - n) for n in (0, 2, 4)) if stream.index % 3 == 2 else None

    limit = struct.pack(">HI", 3, 3)
    result = run("--http2", "--streams=10", "-c1", "-n12", "-T20s", h2(answer_in_threes, limit).url)
    assert result["ledger"]["ok"] == 12

    silent = h2(lambda *_: None, limit)
    run("--http2", "--streams=10", "-c1", "-d200ms", "-T1s", silent.url, code=1)
    assert len(silent.streams) == 3


def test_a_timeout_resets_its_stream_and_not_the_connection(h2):
    def skip_the_second(_, stream):
        return {1: b"", 2: ok(3) + ok(stream.id)}.get(stream.index, ok(stream.id))

    server = h2(skip_the_second)
    result = run("--http2", "-c1", "-n5", "-T1s", server.url)
    assert causes(result) == {"timeout": 1} and result["ledger"]["ok"] == 4
    assert server.resets == [(3, CANCEL)] and len(server.connections) == 1


def test_goaway_moves_the_streams_that_were_not_accepted(h2):
    def leave(connection, stream):
        if connection.index:
            return ok(stream.id)
        if stream.index == 3:
            time.sleep(0.2)
            return frame(GOAWAY, 0, 0, struct.pack(">II", 3, 0)) + ok(1) + ok(3)

    server = h2(leave)
    result = run("--http2", "--streams=4", "-c1", "-n4", "-T20s", "-b", "once", server.url)
    assert result["ledger"]["ok"] == 4 and not causes(result)
    assert [stream.id for stream in server.streams] == [1, 3, 5, 7, 1, 3]
    assert result["latency_us"]["min"] >= 200_000


def test_the_reason_in_goaway_is_reported(h2):
    def leave(connection, stream):
        connection.send(frame(GOAWAY, 0, 0, struct.pack(">II", stream.id, ENHANCE_YOUR_CALM)))
        connection.socket.shutdown(socket.SHUT_WR)
        connection.drain()

    result = run("--http2", "-c1", "-n2", "-T20s", "-mPOST", h2(leave).url, code=1)
    assert causes(result) == {"closed": 2} and "ENHANCE_YOUR_CALM" in result["verdict"]["message"]


def test_a_stream_that_is_always_refused_fails(h2):
    server = h2(lambda _, stream: reset(stream.id, REFUSED_STREAM))
    result = run("--http2", "-c1", "-n1", "-T20s", server.url, code=1)
    assert causes(result) == {"stream_reset": 1}


def test_retries_outlast_a_server_that_is_slow_to_free_a_stream(h2):
    server = h2(lambda _, stream: ok(stream.id)
                if stream.arrived > server.streams[0].arrived + 0.04
                else reset(stream.id, REFUSED_STREAM))
    assert run("--http2", "-c1", "-n1", "-T20s", server.url)["ledger"]["ok"] == 1


def test_a_refused_stream_is_sent_again(h2):
    server = h2(lambda _, stream: ok(stream.id) if stream.index % 2 else
                reset(stream.id, REFUSED_STREAM))
    result = run("--http2", "-c1", "-n5", "-T20s", "-b", "once", server.url)
    assert result["ledger"]["ok"] == 5 and not causes(result) and len(server.streams) == 10


def test_an_early_answer_ends_the_upload(h2):
    server = h2(lambda _, stream: fields(stream.id, (":status", "413"), flags=END_STREAM))
    result = run("--http2", "-c1", "-n3", "-T20s", "--body-random=1M", server.url)
    assert result["statuses"] == {"413": 3} and len(server.connections) == 1
    wait_until(lambda: (3, CANCEL) in server.resets, "the reset")


def endless_headers(stream):
    filler = b"\0\1a\x7e" + b"x" * 126
    return frame(HEADERS, 0, stream, b"\x88") + frame(CONTINUATION, 0, stream, filler * 100) * 200


def header_bomb(stream):
    """One large entry in the table, and many one-byte references to it."""
    entry = hpack.Encoder().encode([("a", "x" * 4000)])
    return frame(HEADERS, END_HEADERS, stream, b"\x88" + entry + b"\xbe" * 1000)


FAULTS = {  # the answer to the first request, its cause, and whether the connection lives on
    "reset": (lambda id: reset(id, INTERNAL_ERROR), "stream_reset", True),
    "no-status": (lambda id: fields(id, ("a", "b"), flags=END_STREAM), "malformed", True),
    "line-in-value": (lambda id: fields(id, (":status", "200"), ("a", "b\nc"), flags=END_STREAM),
                      "malformed", True),
    "padded-status": (lambda id: fields(id, (":status", "2  "), flags=END_STREAM),
                      "malformed", True),
    "short-body": (lambda id: fields(id, (":status", "200"), ("content-length", "9"))
                   + frame(DATA, END_STREAM, id, b"ok"), "malformed", True),
    "data-on-0": (lambda id: frame(DATA, 0, 0, b"x"), "malformed", False),
    "bad-hpack": (lambda id: frame(HEADERS, END_HEADERS, id, b"\xff\x7f"), "malformed", False),
    "huge-frame": (lambda id: b"\xff\xff\xff" + frame(DATA, 0, id)[3:], "malformed", False),
    "endless-headers": (endless_headers, "headers_too_large", False),
    "empty-continuations": (lambda id: frame(HEADERS, 0, id) + frame(CONTINUATION, 0, id) * 999,
                            "headers_too_large", False),
    "header-bomb": (header_bomb, "headers_too_large", False),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_has_its_name(h2, fault):
    answer, cause, survives = FAULTS[fault]
    server = h2(lambda _, stream: (ok if stream.index else answer)(stream.id))
    result = run("--http2", "-c1", "-n3", "-T20s", server.url)
    assert causes(result) == {cause: 1} and result["ledger"]["ok"] == 2
    assert len(server.connections) == (1 if survives else 2)


def test_pings_from_a_server_that_does_not_read_end_the_connection(h2):
    def flood(connection, _):
        while True:
            connection.send(frame(PING, 0, 0, bytes(8)) * 500)

    result = run("--http2", "-c1", "-n1", "-T30s", h2(flood, receive_buffer=4096).url, code=1)
    assert causes(result) == {"malformed": 1}


def test_an_upload_that_is_not_read_times_out(h2):
    def stop_reading(connection, _):
        connection.send(frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", 1 << 30)))
        time.sleep(10)

    server = h2(stop_reading, settings=struct.pack(">HI", 4, 1 << 30), receive_buffer=4096)
    result = run("--http2", "--streams=2", "-c1", "-n6", "-T300ms", "--body-random=20M", server.url,
                 code=1)
    assert causes(result) == {"timeout": 6}


def test_a_compressed_body_is_never_passed_unread(h2):
    server = h2(lambda _, stream: fields(stream.id, (":status", "200"), ("content-encoding", "br"))
                + frame(DATA, END_STREAM, stream.id, b"ok"))
    result = run("--http2", "-c1", "-n1", "--expect-body=ok", server.url)
    assert causes(result) == {"mismatch": 1}


@pytest.mark.parametrize("kind", ["clear", "alpn-alert", "no-alpn", "closes"])
def test_a_server_without_http2_is_a_named_error(nginx, mock, certificates, kind):
    context = certificates.server_context()
    url = {"clear": lambda: nginx().url,
           "alpn-alert": lambda: nginx().tls_url,
           "no-alpn": lambda: mock(tls=context).url,
           "closes": lambda: mock(on_connect=lambda connection: connection.read_some()).url}[kind]()
    result = run("--http2", "-c1", "-n1", "-k", url, code=1)
    assert set(causes(result)) == {"not_http2"} and result["requests"] == 0
    assert ("closed before its SETTINGS" in result["verdict"]["message"]) == (kind == "closes")


@pytest.mark.parametrize("shape", [("-c4",), ("-c1", "--streams=4")], ids=["pool", "streams"])
def test_a_stall_shows_in_the_tail(h2, shape):
    def stall(_, stream):
        if stream.index >= 200:
            time.sleep(max(0, server.streams[200].arrived + 1 - time.monotonic()))
        return ok(stream.id)

    server = h2(stall)
    result = run("--http2", *shape, "-R100", "-d5s", "-T5s", server.url)
    latency = result["latency_us"]
    assert result["ledger"]["scheduled"] == 500
    assert latency["p90"] >= 470_000 and latency["max"] >= 990_000
