"""Every request has one outcome, and none leaves the tail.

Exact figures, and who is blamed for them, are tested on the simulator in tests/unit.
"""

import re
import signal
import time

import pytest
from capacity import queue_of
from harness import (answer, causes, decode_histograms, free_port, parse_result, response, run,
                     start, tactus, wait_until)


def silent(connection):
    connection.drain()


def test_a_server_that_never_answers(mock):
    result = run("-c20", "-R20", "-d1s", "-T300ms", mock(on_connect=silent).url, code=1)
    ledger = result["ledger"]
    assert ledger["failed"] + ledger["unsent"] == 20
    assert causes(result) == {"timeout": ledger["failed"]}
    assert result["errors"]["timeout"] == ledger["failed"] > 0
    assert result["latency_us"]["p50"] >= 299_000
    assert result["error_rate"] == 1
    assert not result["verdict"]["valid"]


def test_a_stall_shows_in_the_tail(mock):
    def handler(connection, request):
        if request.index >= 20:
            time.sleep(max(0, server.requests[20].arrived + 1 - time.monotonic()))
        connection.send(response())

    server = mock(handler)
    result = run("-c4", "-R100", "-d2s", server.url)
    assert result["ledger"]["scheduled"] == 200
    assert result["latency_us"]["p75"] >= 470_000 and result["latency_us"]["max"] >= 990_000


@pytest.mark.parametrize("slow_one_in", [1, 4], ids=["all", "some"])
def test_answers_that_come_after_the_end_are_counted(mock, slow_one_in):
    def handler(connection, request):
        time.sleep(0 if request.index % slow_one_in else 0.8)
        connection.send(response())

    server = mock(handler)
    result = run("-c80", "-R50", "-d2s", server.url)
    assert result["requests"] == len(server.requests)
    assert result["bytes"] == len(server.requests) * len(response())
    assert result["bytes_sent"] == sum(len(request.head) for request in server.requests)
    assert result["latency_us"]["p90"] >= 799_000


def test_closed_loop_totals_equal_the_servers(mock):
    server = mock(answer(delay=0.8))
    result = run("-c5", "-d2s", "-T10s", server.url)
    assert result["requests"] == len(server.requests)
    assert result["achieved_rate"] <= 5 / 0.8  # the third round counts by its part inside the run


def test_quick_refusals_do_not_flatter_the_latency(mock):
    def handler(connection, request):
        if request.index % 4:
            return connection.send(response(status=429))
        time.sleep(0.1)
        connection.send(response())

    result = run("-c20", "-n80", "--slo-p99", "1s", mock(handler).url, code=3)
    assert result["ok_latency_us"]["min"] >= 99_900
    assert not result["verdict"]["valid"]
    assert result["statuses"] == {"200": 20, "429": 60}
    assert result["ledger"]["bad_response"] == result["errors"]["non_2xx_3xx"] == 60
    assert result["error_rate"] == 0.75
    assert result["verdict"]["limit"] == "errors"


def test_an_outage_reads_as_one_and_the_load_recovers(mock):
    port = free_port()
    before = mock(port=port)
    with start("--format", "json", "-c10", "-R100", "-d1h", before.url) as process:
        wait_until(lambda: len(before.requests) >= 100)
        before.stop()
        time.sleep(2)
        after = mock(port=port)
        wait_until(lambda: len(after.requests) >= 50)
        result = parse_result(process.stop(signal.SIGINT).stdout)
    assert max(causes(result), key=causes(result).get) == "refused"
    assert not result["verdict"]["valid"]
    assert len(after.connections) <= 10
    assert result["connections"]["reconnects"] < 200 * result["duration_s"]


def test_a_server_that_drops_every_connection_meets_no_storm(mock):
    server = mock(on_connect=lambda connection: connection.close())
    result = run("-c4", "-R10", "-d1s", server.url, code=1)
    assert result["ledger"]["ok"] == 0
    assert len(server.connections) < 400


@pytest.mark.parametrize("connections", [10, 400])
def test_a_saturated_server_does_not_hold(mock, connections):
    result = run("-c", connections, "-R200", "-d2s", mock(queue_of(100)).url)
    assert not result["verdict"]["valid"]


def test_a_small_pool_leaves_requests_unsent(mock):
    server = mock(answer(delay=0.1))
    result = run("-c10", "-R1000", "-d2s", server.url)
    assert result["ledger"]["scheduled"] == 2000
    assert result["ledger"]["unsent"] >= 1770
    assert result["duration_s"] == pytest.approx(2)
    assert result["latency_us"]["max"] >= 1_700_000
    assert len(server.connections) == 10
    assert not result["verdict"]["valid"]


@pytest.mark.parametrize("pace", [(), ("-R100",)], ids=["closed", "paced"])
def test_a_server_that_is_not_there(pace):
    url = f"http://127.0.0.1:{free_port()}/"
    result = run("-d1h", *pace, url, code=1, timeout=20)
    assert list(causes(result)) == ["refused"]
    assert result["connections"]["established"] == result["requests"] == 0
    assert result["ok_latency_us"] is None or result["ok_latency_us"]["p99"] is None
    assert not result["verdict"]["valid"]
    text = tactus("-d1h", *pace, url, code=1, timeout=20).stdout
    assert "refused" in text
    assert not re.search(r"\b(nan|inf)\b", text, re.IGNORECASE)


def test_the_reference_library_reads_the_same_histogram(mock):
    def handler(connection, request):
        time.sleep(request.index % 20 * 0.002)
        connection.send(response())

    result = run("-c8", "-n201", "-T20s", mock(handler).url)
    steps = decode_histograms(result["latency_histogram"])
    assert steps[-1][1] == 201
    ranks = {"min": 1, "p50": 101, "p75": 151, "p90": 181, "p95": 191, "p99": 199, "max": 201}
    for key, rank in ranks.items():
        theirs = next(value for value, count in steps if count >= rank)
        assert result["latency_us"][key] == pytest.approx(theirs, rel=0.001), key


@pytest.mark.threaded
@pytest.mark.parametrize("scheme", ["url", "tls_url"])
@pytest.mark.parametrize("load", [("-n3000",), ("-R2000", "-d1s"), ("-d500ms", "-p4")],
                         ids=["counted", "paced", "pipelined"])
def test_nginx_logs_as_many_requests_across_its_recycling(nginx, scheme, load):
    server = nginx(http="keepalive_requests 37; lingering_close always;")
    result = run("-k", "-t2", "-c4", "-T20s", *load, getattr(server, scheme))
    lines = server.access_log()
    assert len(lines) == result["requests"] == result["ledger"]["ok"]
    assert causes(result) == {}
    assert len({line.split()[0] for line in lines}) > 4
    assert result["connections"]["reconnects"] > 0
