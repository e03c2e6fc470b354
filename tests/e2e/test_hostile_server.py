"""No bytes from a server crash a run, hang it or grow its memory."""

import random

import pytest
from harness import answer, causes, response, run, tactus

STATUS = b"HTTP/1.1 200 OK\r\n"
CHUNKED = STATUS + b"Transfer-Encoding: chunked\r\n\r\n"
REFUSED = {"headers_too_large", "malformed"}

ENDLESS = {
    "status-line": (b"HTTP/1.1 200 ", b"a", REFUSED),
    "blank-lines": (b"", b"\r\n", REFUSED),
    "field-name": (STATUS, b"a", REFUSED),
    "field-value": (STATUS + b"A: ", b"a", REFUSED),
    "length": (STATUS + b"Content-Length: ", b"0", REFUSED),
    "fields": (STATUS, b"A: b\r\n", REFUSED),
    "interim": (b"", b"HTTP/1.1 100 Continue\r\n\r\n", REFUSED),
    "chunk-size": (CHUNKED, b"0", REFUSED),
    "chunk-extension": (CHUNKED + b"1;", b"a", REFUSED),
    "trailers": (CHUNKED + b"0\r\n", b"A: b\r\n", REFUSED),
    "chunks": (CHUNKED, b"1\r\na\r\n", {"timeout"}),
    "body": (STATUS + b"\r\n", b"a", {"timeout"}),
    "sized-body": (STATUS + b"Content-Length: 999999999999999\r\n\r\n", b"a", {"timeout"}),
}


@pytest.mark.parametrize("kind", ENDLESS)
def test_endless_bytes_are_a_named_failure_in_flat_memory(mock, kind):
    opening, repeated, expected = ENDLESS[kind]

    def handler(connection, _request):
        connection.send(opening)
        while True:
            connection.send(repeated * 16384)

    timeout = "300ms" if "timeout" in expected else "20s"
    result = run("-c1", "-n1", "-T", timeout, "--expect-contains", "absent", mock(handler).url,
                 code=1, timeout=30)
    assert result["ledger"]["failed"] == 1
    assert set(causes(result)) <= expected
    usual = run("-c1", "-n1", mock().url)["generator"]["max_rss_bytes"]
    assert result["generator"]["max_rss_bytes"] < usual + (16 << 20)


def test_responses_that_nobody_asked_for_are_not_counted(mock):
    server = mock(answer(response() + response(status=500) * 3))
    result = run("-c1", "-n10", server.url)
    assert result["statuses"] == {"200": 10}
    assert len(server.requests) == 10


def test_a_server_that_speaks_first_and_never_stops(mock):
    def babble(connection):
        while True:
            connection.send(response() * 1000)

    result = run("-c2", "-R10", "-d500ms", mock(on_connect=babble).url, code=(0, 1), timeout=30)
    assert result["ledger"]["scheduled"] == 5


def test_random_bytes_are_never_a_status(mock):
    server = mock(lambda connection, request: connection.send(
        b"\x01" + random.Random(request.index).randbytes(2000) + b"\n"))
    assert causes(run("-c2", "-n50", "-T20s", server.url, code=1)) == {"malformed": 50}


def test_a_servers_escape_codes_do_not_reach_the_terminal(mock):
    done = tactus("-c1", "-n1", mock(answer(b"\x1b]0;title\x07\x1b[2J\r\n\r\n")).url, code=1)
    assert "\x1b" not in done.stdout + done.stderr
