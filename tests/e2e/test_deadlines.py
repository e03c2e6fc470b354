"""Timeouts, and shedding what is too late."""

import contextlib
import time

import pytest
from harness import answer, causes, decode_histograms, response, run


def samples(result):
    return decode_histograms(result["latency_histogram"])[-1][1]


def every_other_hangs(connection, request):
    if request.index % 2:
        connection.drain()
    connection.send(response())


@pytest.mark.parametrize("omit", [(), ("--no-record-timeouts",)], ids=["recorded", "left-out"])
def test_timeouts_are_in_the_ledger_and_unless_left_out_in_the_latency(mock, omit):
    result = run("-c1", "-n6", "-T500ms", *omit, mock(every_other_hangs).url)
    ok = result["ledger"]["ok"]
    assert ok <= 3 and causes(result) == {"timeout": 6 - ok}
    assert result["error_rate"] == pytest.approx(1 - ok / 6, abs=1e-4)
    assert samples(result) == (ok if omit else 6)
    assert omit or result["latency_us"]["p75"] >= 499_000


def test_a_late_answer_is_never_given_to_the_next_request(mock):
    def handler(connection, request):
        """Answers the first request only once the second has come."""
        if request.index:
            with contextlib.suppress(OSError):
                server.requests[0].connection.send(response(status=500))
            connection.send(response())

    server = mock(handler)
    result = run("-c1", "-n2", "-T2s", server.url)
    assert result["statuses"] == {"200": 1}


def test_a_trickle_does_not_put_off_the_timeout(mock):
    def handler(connection, _request):
        for byte in response(bytes(100_000)):
            connection.send(bytes([byte]))
            time.sleep(0.01)

    result = run("-c1", "-n1", "-T700ms", mock(handler).url, code=1, timeout=20)
    assert causes(result) == {"timeout": 1}


def test_the_timeout_bounds_a_handshake(mock):
    server = mock(on_connect=lambda connection: connection.drain())
    result = run("-k", "-c2", "-T200ms", f"https://127.0.0.1:{server.port}/", code=1, timeout=20)
    assert list(causes(result)) == ["connect_timeout"]


def test_a_deadline_sheds_the_backlog(mock):
    server = mock(answer(delay=0.2))
    result = run("-c1", "-R50", "-d2s", "--deadline", "100ms", server.url)
    ledger = result["ledger"]
    assert ledger["ok"] == len(server.requests) <= 11
    assert ledger["shed"] == result["errors"]["deadline"] >= 89 - ledger["unsent"]
    assert ledger["shed"] > 0
    assert samples(result) == 100 - ledger["shed"]
    assert not result["verdict"]["valid"]


def test_a_deadline_alone_lets_a_request_in_flight_finish(mock):
    server = mock(answer(delay=0.4))
    result = run("-R10", "-n10", "--deadline", "200ms", server.url)
    assert result["ledger"]["ok"] == len(server.requests) > 0


def test_deadline_abort_cuts_off_a_request_in_flight(mock):
    server = mock(on_connect=lambda connection: connection.drain())
    result = run("-R10", "-n5", "-T1h", "--deadline", "200ms", "--deadline-abort", server.url,
                 code=1, timeout=20)
    assert causes(result) == {"deadline": result["ledger"]["shed"]}
    assert result["ledger"]["shed"] + result["ledger"]["unsent"] == 5


def test_unsent_requests_are_samples_at_their_age(mock):
    result = run("-c1", "-R100", "-d1s", "-T10s", mock(answer(delay=1.5)).url)
    assert result["ledger"]["unsent"] == 99
    assert samples(result) == 100
    assert result["latency_us"]["p50"] >= 490_000
