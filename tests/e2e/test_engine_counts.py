"""Counts, causes and rates stay true when options and mishaps combine."""

import signal
import socket

import pytest
from harness import answer, causes, parse_result, response, run, start, wait_until


def answer_once(headers):
    """Answers one request, then closes gently, so that no reset destroys the response."""
    def on_connect(connection):
        connection.read_request()
        connection.send(response(headers=headers))
        connection.socket.shutdown(socket.SHUT_WR)
        connection.drain()
    return on_connect


@pytest.mark.parametrize("headers", [{"Connection": "close"}, {}], ids=["announced", "unannounced"])
def test_pipelines_lose_nothing_to_a_server_that_answers_once(mock, headers):
    server = mock(on_connect=answer_once(headers))
    result = run("-c4", "-p16", "-n300", "-T60s", server.url)
    assert causes(result) == {}
    assert result["ledger"]["ok"] == len(server.requests) == 300


def test_a_ramp_that_ends_by_count_reports_the_rate_it_reached(mock):
    result = run("-R10:1000", "-d20s", "-n30", "-T20s", mock().url)
    assert result["achieved_rate"] < 40


def test_an_interrupted_ramp_reports_the_rate_it_reached(mock):
    server = mock()
    with start("--format", "json", "-R10:10000", "-d200s", server.url) as process:
        wait_until(lambda: len(server.requests) >= 20)
        result = parse_result(process.stop(signal.SIGINT).stdout)
    assert result["achieved_rate"] < 1.2 * result["ledger"]["scheduled"] / result["duration_s"]


def test_a_closed_loop_by_count_ends_when_the_server_has_died(mock):
    server = mock(answer(delay=0.01))
    with start("--format", "json", "-c2", "-n1M", "-T1s", server.url) as process:
        wait_until(lambda: len(server.requests) >= 5)
        server.stop()
        result = parse_result(process.wait(15).stdout)
    assert "refused" in causes(result)
    assert not result["verdict"]["valid"]


def test_requests_moved_many_times_by_goaway_are_no_errors(nginx):
    server = nginx(listen="http2", http="keepalive_requests 3;")
    result = run("--http2", "--streams=32", "-c4", "-n600", "-T60s", server.url)
    assert result["ledger"]["ok"] == len(server.access_log()) == 600
