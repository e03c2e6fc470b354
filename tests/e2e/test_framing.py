"""Where a response ends, and what becomes of its connection."""

import random
import socket
import time

import pytest
from harness import answer, causes, response, run, start, wait_until

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
MIB = 1 << 20


def then_close(data):
    def handler(connection, _request):
        connection.send(data)
        connection.close()
    return handler


@pytest.fixture(params=["plain", "tls"])
def tls(request, certificates):
    return certificates.server_context() if request.param == "tls" else None


def test_the_answer_to_head_has_no_body(mock):
    server = mock(answer(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n"))
    result = run("-m", "HEAD", "-c1", "-n20", server.url)
    assert result["ledger"]["ok"] == 20
    assert len(server.connections) == 1


@pytest.mark.parametrize("status", [204, 304])
def test_a_status_without_a_body_ignores_its_length(mock, status):
    empty = f"HTTP/1.1 {status} Empty\r\nContent-Length: 100\r\n\r\n".encode()
    server = mock(lambda connection, request: connection.send(
        empty if request.index % 2 else response()))
    result = run("-c1", "-n20", server.url)
    assert result["statuses"] == {"200": 10, str(status): 10}
    assert len(server.connections) == 1


def test_an_interim_response_is_not_the_answer(mock):
    def handler(connection, _request):
        connection.send(b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n")
        time.sleep(0.02)
        connection.send(response())

    server = mock(handler)
    result = run("-c1", "-n10", server.url)
    assert result["statuses"] == {"200": 10}
    assert result["status_codes"]["1xx"] == 0
    assert result["latency_us"]["min"] >= 19_980
    assert len(server.requests) == 10


def test_a_body_without_a_length_ends_at_the_close(mock):
    server = mock(then_close(b"HTTP/1.1 200 OK\r\n\r\nuntil the end"))
    result = run("-c1", "-n10", "--expect-body", "until the end", server.url)
    assert result["ledger"]["ok"] == 10
    assert result["connections"]["reconnects"] in (9, 10)
    assert result["connections"]["retries"] == 0


@pytest.mark.parametrize("cut", [
    response(b"0123456789")[:-1], CHUNKED + b"a\r\n01234", CHUNKED + b"2\r\nok\r\n",
    CHUNKED + b"2\r\nok\r\n0\r\n", b"HTTP/1.1 200 OK\r\nContent-Le",
], ids=["sized", "in-chunk", "between-chunks", "in-trailers", "in-head"])
def test_a_close_inside_a_response_is_a_failure(mock, cut):
    result = run("-c1", "-n5", mock(then_close(cut)).url, code=1)
    assert causes(result) == {"truncated": 5}
    assert result["statuses"] == {}


def test_chunks_with_extensions_and_trailers_a_byte_at_a_time(mock, tls):
    def handler(connection, _request):
        for byte in CHUNKED + b'3;a=1\r\nabc\r\n0A;b="x;y"\r\n0123456789\r\n0;c\r\nSum: 1\r\n\r\n':
            connection.send(bytes([byte]))
            time.sleep(0.0005)

    server = mock(handler, tls=tls)
    result = run("-kc1", "-n3", "-T20s", "--expect-body", "abc0123456789", server.url)
    assert result["ledger"]["ok"] == 3
    assert len(server.connections) == 1


@pytest.mark.parametrize("pace", [(), ("-R100",)], ids=["closed", "paced"])
def test_a_close_without_notice_after_a_whole_response_is_no_error(mock, tls, pace):
    server = mock(then_close(response()), tls=tls)
    result = run("-kc2", "-n30", "-d20s", *pace, server.url)
    assert causes(result) == {}
    assert result["ledger"]["ok"] == len(server.requests)
    assert result["ledger"]["ok"] + result["ledger"]["unsent"] == 30


@pytest.mark.parametrize("data", [
    response(headers={"Connection": "close"}), b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n",
], ids=["close", "http-1.0"])
def test_a_connection_that_was_said_to_close_is_not_used_again(mock, data):
    server = mock(answer(data))
    assert run("-c1", "-n10", server.url)["ledger"]["ok"] == 10
    assert max(len(connection.requests) for connection in server.connections) == 1


def test_idle_connections_are_watched(mock):
    def serve(connection):
        """Closes its side of the first connection, once that is idle."""
        while connection.read_request():
            connection.send(response())
            if not connection.index:
                connection.socket.shutdown(socket.SHUT_WR)

    # The second request is not due for 1,000 s, so only watching can have shown the close.
    server = mock(on_connect=serve)
    with start("-c1", "-R0.001", "-n2", server.url):
        wait_until(lambda: server.requests and server.connections[0].socket.fileno() < 0,
                   "tactus to close its side")
    assert len(server.requests) == 1


def second_request_meets_a_close(connection, _request):
    """To the client, a reset is like a close that came before the request was read."""
    if len(connection.requests) == 1:
        return connection.send(response())
    time.sleep(0.1)
    connection.reset()


def test_an_idempotent_request_is_retried_from_its_first_due_time(mock):
    server = mock(second_request_meets_a_close)
    result = run("-c1", "-n4", server.url)
    assert result["ledger"]["ok"] == 4
    assert result["connections"]["retries"] == 3
    assert result["latency_us"]["p50"] >= 99_900
    assert len(server.requests) == 7


def test_a_post_is_not_retried(mock):
    server = mock(second_request_meets_a_close)
    result = run("-c1", "-n4", "-b", "order", server.url)
    assert causes(result) == {"reset": 2}
    assert result["connections"]["retries"] == 0
    assert len(server.requests) == 4


def test_a_request_is_retried_only_once(mock):
    server = mock(lambda connection, request:
                  connection.reset() if request.index else connection.send(response()))
    result = run("-c1", "-n2", server.url)
    assert causes(result) == {"reset": 1}
    assert len(server.requests) == 3


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
def test_a_request_that_the_server_read_and_dropped_has_failed(mock, certificates, tls):
    server = mock(lambda connection, request:
                  connection.close() if request.index % 10 == 9 else connection.send(response()),
                  tls=certificates.server_context() if tls else None)
    result = run("-c1", "-n50", "-k", server.url)
    assert causes(result) == {"closed": 5} and result["connections"]["retries"] == 0
    assert len(server.requests) == 50 and result["verdict"]["status"] == "failing"


@pytest.mark.parametrize("headers", [
    {"Cookie": "x" * 32_000}, {f"Field-{n}": "x" * 90 for n in range(320)},
    {f"Field-{n}": "x" * 1000 for n in range(1000)},
], ids=["one-32k", "many-32k", "under-1m"])
def test_large_headers(mock, headers):
    server = mock(answer(response(headers=headers)))
    assert run("-c1", "-n3", "-T20s", server.url)["ledger"]["ok"] == 3
    assert len(server.connections) == 1


def test_headers_past_the_limit_are_a_named_failure(mock):
    server = mock(answer(response(headers={f"Field-{n}": "x" * 1024 for n in range(1025)})))
    assert causes(run("-c1", "-n2", "-T20s", server.url, code=1)) == {"headers_too_large": 2}


def test_a_two_gigabyte_body_takes_no_memory(mock):
    def handler(connection, request):
        mebibytes, block = int(request.target[1:]), bytes(MIB)
        connection.send(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (mebibytes * MIB))
        for _ in range(mebibytes):
            connection.send(block)

    server = mock(handler)
    small, large = (run("-c1", "-n1", "-T50s", f"{server.url}/{size}") for size in (1, 2049))
    assert large["ledger"]["ok"] == 1
    assert 2049 * MIB < large["bytes"] < 2049 * MIB + 100
    assert large["generator"]["max_rss_bytes"] < small["generator"]["max_rss_bytes"] + 16 * MIB


@pytest.fixture
def upload(tmp_path):
    def write(size):
        (tmp_path / "body").write_bytes(random.Random(size).randbytes(size))
        return tmp_path / "body"
    return write


def test_a_large_post_arrives_intact_at_a_slow_reader(mock, tls, upload):
    body, received = upload(10_000_000), bytearray()

    def serve(connection):
        length = int(connection.read_head().headers["content-length"])
        for tenth in range(1, 11):
            time.sleep(0.02)
            while len(received) < length * tenth // 10:
                received.extend(connection.read_some())
        connection.send(response())
        connection.drain()

    server = mock(on_connect=serve, tls=tls, receive_buffer=8192)
    result = run("-kc1", "-n1", "-T50s", "-b", f"@{body}", server.url)
    assert result["ledger"]["ok"] == 1
    assert result["bytes_sent"] == len(server.requests[0].head) + 10_000_000
    intact = received == body.read_bytes()
    assert intact


def test_reading_goes_on_while_writing(mock, tls, upload):
    def echo(connection):
        while left := int(connection.read_head().headers["content-length"]):
            connection.send(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % left)
            while left:
                data = connection.read_some(left)
                connection.send(data)
                left -= len(data)

    server = mock(on_connect=echo, tls=tls, receive_buffer=65536)
    body = upload(20_000_000)
    result = run("-kc1", "-n2", "-T25s", "-b", f"@{body}", "--expect-echo", server.url)
    assert result["ledger"]["ok"] == 2


def test_an_early_refusal_is_its_status_and_not_a_write_error(mock, tls, upload):
    def refuse(connection):
        connection.read_head()
        connection.send(response(b"too large", 413))

    server = mock(on_connect=refuse, tls=tls)
    result = run("-kc1", "-n5", "-T20s", "-b", f"@{upload(10_000_000)}", server.url)
    assert result["statuses"] == {"413": 5}
    assert result["errors"]["write"] == 0


def not_tls(connection):
    connection.read_some()
    connection.send(response(b"this is plain text", 400))
    connection.drain()


@pytest.mark.parametrize("scheme, behaviour, cause", [
    ("http", {"handler": lambda connection, _: connection.reset()}, "reset"),
    ("http", {"handler": answer(b"SSH-2.0-OpenSSH_9.2 200 OK\r\n\r\n")}, "malformed"),
    ("https", {"on_connect": not_tls}, "not_tls"),
])
def test_each_way_to_fail_has_its_own_name(mock, scheme, behaviour, cause):
    result = run("-kc1", "-n3", f"{scheme}://127.0.0.1:{mock(**behaviour).port}/", code=1)
    assert list(causes(result)) == [cause]
    assert result["statuses"] == {}
    assert not any(result["status_codes"].values())
