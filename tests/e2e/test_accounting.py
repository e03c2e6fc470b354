"""Every request has one outcome, none leaves the tail, and the verdict blames the right side."""

import re
import threading
import time

import pytest
from harness import (answer, causes, decode_histograms, free_port, parse_result, patient, response,
                     run, start, tactus, timely, wait_until)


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


@pytest.mark.parametrize("stall_from", [200, 400], ids=["middle", "last-second"])
@patient
def test_a_stall_shows_in_the_tail(mock, stall_from):
    def handler(connection, request):
        if request.index >= stall_from:
            time.sleep(max(0, server.requests[stall_from].arrived + 1 - time.monotonic()))
        connection.send(response())

    server = mock(handler)
    result = run("-c4", "-R100", "-d5s", "-T5s", server.url)
    latency = result["latency_us"]
    assert result["ledger"]["scheduled"] == 500
    assert latency["p90"] >= 470_000 and latency["max"] >= 990_000
    timely(latency["p90"] < 620_000 and latency["max"] < 1_150_000, latency)
    timely(latency["p50"] < 50_000, latency)
    timely(result["lag_us"]["p90"] < 100_000, result["lag_us"])


@pytest.mark.parametrize("slow_one_in", [1, 4], ids=["all", "some"])
@patient
def test_a_slow_but_steady_server_holds_the_rate(mock, slow_one_in):
    def handler(connection, request):
        time.sleep(0 if request.index % slow_one_in else 0.8)
        connection.send(response())

    server = mock(handler)
    result = run("-c80", "-R50", "-d3s", "-T10s", server.url)
    assert result["requests"] == len(server.requests)
    assert result["bytes"] == len(server.requests) * len(response())
    assert result["bytes_sent"] == sum(len(request.head) for request in server.requests)
    assert result["latency_us"]["p90"] >= 799_000
    timely(result["requests"] == 150 and result["rate_ratio"] >= 0.97, result["rate_ratio"])
    timely(result["verdict"]["valid"], result["verdict"])


def test_closed_loop_totals_equal_the_servers(mock):
    server = mock(answer(delay=0.8))
    result = run("-c5", "-d2s", "-T10s", server.url)
    assert result["requests"] == len(server.requests)
    assert result["achieved_rate"] <= 5  # the third round ends after the run


@patient
def test_quick_refusals_do_not_flatter_the_latency(mock):
    def handler(connection, request):
        if request.index % 4:
            return connection.send(response(status=429))
        time.sleep(0.1)
        connection.send(response())

    result = run("-c20", "-R40", "-d2s", "--slo-p99", "1s", mock(handler).url, code=3)
    assert result["ok_latency_us"]["min"] >= 99_900
    assert not result["verdict"]["valid"]
    timely(result["statuses"] == {"200": 20, "429": 60}, result["statuses"])
    assert result["ledger"]["bad_response"] == result["errors"]["non_2xx_3xx"] == 60
    assert result["error_rate"] == 0.75
    assert result["verdict"]["limit"] == "errors"
    timely(result["ok_latency_us"]["p50"] < 140_000, result["ok_latency_us"])


@patient
def test_an_outage_reads_as_one_and_the_load_recovers(mock):
    port = free_port()
    before = mock(port=port)
    with start("--format", "json", "-c10", "-R100", "-d5s", before.url) as process:
        wait_until(lambda: len(before.requests) >= 100)
        before.stop()
        time.sleep(2)
        after = mock(port=port)
        result = parse_result(process.wait().stdout)
    assert result["ledger"]["failed"] >= 180
    assert max(causes(result), key=causes(result).get) == "refused"
    assert result["verdict"]["limit"] == "errors"
    assert len(after.connections) <= 10
    assert result["connections"]["reconnects"] < 1000
    timely(result["ledger"]["failed"] <= 235 and len(after.requests) >= 165, result["ledger"])


def test_a_server_that_drops_every_connection_meets_no_storm(mock):
    server = mock(on_connect=lambda connection: connection.close())
    result = run("-c4", "-R10", "-d1s", server.url, code=1)
    assert result["ledger"]["ok"] == 0
    assert len(server.connections) < 400


def one_at_a_time(seconds):
    """Books each request's turn on a clock, so that a late wake-up costs no capacity."""
    lock, free_at = threading.Lock(), 0

    def handler(connection, _request):
        nonlocal free_at
        with lock:
            free_at = done_at = max(free_at, time.monotonic()) + seconds
        time.sleep(max(0, done_at - time.monotonic()))
        connection.send(response())
    return handler


@pytest.mark.parametrize("connections", [10, 400])
@patient
def test_a_saturated_server_is_the_limit(mock, connections):
    result = run("-c", connections, "-R200", "-d2s", "-T10s", mock(one_at_a_time(0.01)).url)
    assert not result["verdict"]["valid"]
    timely(0.44 < result["rate_ratio"] < 0.56, result["rate_ratio"])
    timely(result["verdict"]["limit"] == "server", result["verdict"])


@patient
def test_a_small_pool_is_the_limit_and_the_run_ends_on_time(mock):
    server = mock(answer(delay=0.1))
    result = run("-c10", "-R1000", "-d2s", server.url)
    assert result["ledger"]["scheduled"] == 2000
    assert result["ledger"]["unsent"] >= 1770
    assert result["duration_s"] == pytest.approx(2)
    assert result["latency_us"]["max"] >= 1_700_000
    assert len(server.connections) == 10
    timely(server.requests[-1].arrived - server.requests[0].arrived < 2.3)
    verdict = result["verdict"]
    timely(verdict["limit"] == "connections", verdict)
    numbers = [int(number) for number in re.findall(r"(?<![\d.,])\d+(?![\d.]* ?[mµu]?s\b)",
                                                    verdict["message"])]
    timely(any(100 <= number <= 135 for number in numbers), verdict)
    timely(result["queue_us"]["p50"] > 10 * result["lag_us"]["p50"], result)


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
