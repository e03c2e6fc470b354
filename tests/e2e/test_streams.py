"""Streamed responses: their events, the timeout, --hold and the limits."""

import gzip
import json
import signal
import time

import pytest

from harness import causes, parse_result, response, run, start, tactus, wait_until
from harness.quic import Caddy
from streaming import END, event, fall_silent, repeat, stream


def test_events_are_timed_and_comments_are_not_events(mock):
    server = mock(stream(b": hello\n\n", 0.2, b"data: a\r\n", b"data: b\r\n\r\n", 0.1, event(2),
                         b"data: never ended\n"))
    result = run("-n2", "-c2", server.url)
    figures = result["stream"]
    assert (result["ledger"]["ok"], figures["streams"], figures["events"]) == (2, 2, 4)
    assert figures["first_event_us"]["min"] >= 199_000
    assert result["llm"] is None


def test_a_plain_response_is_no_stream(mock):
    server = mock(lambda connection, _: connection.send(
        response(event(1), 503, {"Content-Type": "text/event-stream"})))
    assert run("-n1", server.url, code=None)["stream"] is None


def test_the_first_event_is_timed_from_when_it_was_due(mock):
    server = mock(stream(event(1), 0.2, event(2)))
    result = run("-R100", "-n3", "-c1", server.url, code=None)
    assert result["stream"]["first_event_us"]["max"] >= 379_000


def test_lines_that_share_a_read_are_counted_as_such(mock):
    server = mock(stream(b'{"a":1}\n\n{"a":2}\r\n{"a":3}\n{"a":', b"4}",
                         kind=b"application/x-ndjson; charset=utf-8"))
    figures = run("-n1", server.url)["stream"]
    assert figures["events"] == 4
    assert figures["shared_events"] >= 2
    assert figures["gap_us"]["min"] == 0


def test_a_compressed_stream_is_inflated(mock):
    server = mock(stream(gzip.compress(event(1) * 5), fields=b"Content-Encoding: gzip\r\n"))
    assert run("-n1", "-H", "Accept-Encoding: gzip", server.url)["stream"]["events"] == 5


def test_the_timeout_bounds_silence_and_not_length(mock):
    lively = mock(stream(*[b": ping\n", 0.1] * 25, event(1)))
    assert run("-n1", "-T2s", lively.url)["ledger"]["ok"] == 1
    result = run("-n1", "-T1s", mock(stream(event(1), then=fall_silent)).url, code=None)
    assert causes(result) == {"timeout": 1}
    assert result["stream"]["events"] == 1


@pytest.mark.parametrize("protocol", ["plain", "tls", "http2", "http3"])
def test_hold_ends_healthy_streams_as_ok(serve, nginx, cleanup, certificates, tmp_path, protocol):
    server = serve("-t1")
    options, url = ("-k",), server.url if protocol == "plain" else server.tls_url
    if protocol == "http2":
        front = nginx(f"location / {{ proxy_pass {server.url}; proxy_http_version 1.1;"
                      " proxy_buffering off; }", listen="http2")
        options, url = ("--http2", "-k"), front.tls_url
    if protocol == "http3":
        front = cleanup.enter_context(Caddy(tmp_path, certificates, {
            "handler": "reverse_proxy", "upstreams": [{"dial": f"127.0.0.1:{server.port}"}]}))
        options, url = ("--http3", "-k"), front.url
    result = run("-c5", "--hold", "1s", *options, url + "/events?gap=20ms")
    assert result["ledger"]["ok"] == result["ledger"]["scheduled"] == result["stream"]["held"] == 5
    assert result["latency_us"]["min"] >= 999_000
    assert result["stream"]["events"] >= 10
    assert result["config"]["hold_s"] == 1


def test_a_held_stream_is_still_checked(mock):
    server = mock(stream(event("a"), then=fall_silent))
    result = run("-n1", "--hold", "200ms", "--expect-contains", "b", server.url, code=None)
    assert causes(result) == {"mismatch": 1}


@pytest.mark.parametrize("steps, gate", [([event(1)] * 2, "gap.max=400ms"),
                                         ([b": ping\n\n"], "first_event.p50=1m")])
def test_silence_before_the_hold_ends_fails_a_gate(mock, steps, gate):
    server = mock(stream(*steps, then=fall_silent))
    result = run("-n1", "--hold", "1s", "--slo", gate, server.url, code=3)
    assert result["ledger"]["ok"] == 1
    assert not result["gates"]["checks"][0]["passed"]


def test_a_run_ends_although_its_streams_never_do(serve):
    result = run("-c3", "-d1s", serve("-t1").url + "/events", timeout=25)
    assert result["ledger"]["ok"] == result["stream"]["held"] == 3
    assert result["stream"]["events_per_sec"] <= 3 * 11


def test_ctrl_c_does_not_fail_streams_that_have_lasted(mock):
    server = mock(stream(event(1), then=fall_silent))
    with start("-c2", "--hold", "1h", "-T1h", "--json", server.url) as process:
        wait_until(lambda: len(server.requests) == 2, "both streams")
        time.sleep(6)
        process.signal(signal.SIGINT)
        result = parse_result(process.wait(30).stdout)
    assert result["ledger"]["ok"] == result["stream"]["held"] == 2


def test_a_stream_that_hangs_among_finite_ones_is_not_held(mock):
    def handler(connection, request):
        (stream(event(1), then=fall_silent) if request.index else stream(event(1)))(
            connection, request)

    result = run("-R4", "-d500ms", "-T6s", mock(handler).url, code=None)
    assert causes(result) == {"timeout": 1}


@pytest.mark.parametrize("kind, data", [(b"text/event-stream", b"x"), (b"application/jsonl", b"x"),
                                        (b"text/event-stream", b"data: " + b"x" * 57 + b"\n")])
def test_an_endless_line_or_event_meets_the_limit(mock, kind, data):
    server = mock(stream(kind=kind, then=repeat(data * ((1 << 18) // len(data)))))
    result = run("-n1", server.url, code=None)
    assert causes(result) == {"too_large": 1}
    assert "16 MiB" in result["error_details"]["too_large"]


def test_a_stream_that_is_cut_short_fails(mock):
    server = mock(stream(event(1), then=lambda connection: connection.close()))
    assert causes(run("-n1", server.url, code=None)) == {"truncated": 1}


def test_a_finished_stream_leaves_its_connection_for_the_next(mock):
    server = mock(stream(event(1), then=lambda connection: connection.send(END)))
    assert run("-n4", "-c1", server.url)["stream"]["events"] == 4
    assert len(server.connections) == 1


@pytest.mark.threaded
def test_entries_threads_and_reports_agree(serve, tmp_path):
    mix, saved, page, series = (tmp_path / name for name in ("m.http", "r.json", "p.html", "t"))
    mix.write_text("### feed\nGET /events?count=3&gap=10ms&format=lines\n\n### plain\nGET /\n")
    tactus("-n20", "-c4", "-t2", "--mix", mix, "--json", "-o", saved, "--html", page,
           "--timeseries", series, serve("-t1").url)
    result = json.loads(saved.read_text())
    assert result["stream"]["events"] == 30
    assert [(entry["stream"] or {}).get("events") for entry in result["entries"]] == [30, None]
    assert "30 in 10 streams" in tactus("report", saved).stdout
    assert "30 in 10 streams" in page.read_text()
    assert any("gap_us" in json.loads(row).get("stream", {}) for row in series.open())
