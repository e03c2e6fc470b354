"""--idle and --ramp-up against real servers. tests/unit/test_idle.c has their timing."""

import json
import os
import signal

import pytest
from harness import parse_result, run, start, tactus, wait_until


def counts(holder):
    idle = holder["connections"]["idle"]
    return idle["opened"], idle["open"], idle["closed"], idle["failed"]


def test_each_sends_one_request_of_its_own(mock):
    server = mock()
    result = run("-c2", "-t2", "-R20", "-d1s", "--idle=30", server.url + "/{SEQ:0}")
    assert counts(result) == (30, 30, 0, 0)
    assert result["ledger"]["scheduled"] == 20 and result["connections"]["peak"] == 2
    assert len(server.connections) == 32
    assert len({request.target for request in server.requests}) == 30 + result["requests"]


def test_a_run_that_is_stopped_before_the_load_fails_none(serve):
    server = serve()
    with start("-c1", "--idle=20", "--format=json", server.url + "/delay/60000") as process:
        wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/fd")) > 21, "the connections")
        os.kill(process.pid, signal.SIGINT)
        wait_until(lambda: not process.running, "the end")
        result = parse_result(process.stdout)
    assert counts(result) == (0, 0, 0, 0) and result["verdict"]["status"] == "not_measured"


def test_progress_is_shown_while_they_delay_the_start(serve):
    with start("-c1", "--idle=20", serve().url + "/delay/60000") as process:
        wait_until(lambda: "Opening idle connections: 0 open" in process.stderr, "the progress")


def test_compare_has_a_row_and_a_gate_for_those_that_were_lost(mock, tmp_path):
    kept, lost = tmp_path / "kept.json", tmp_path / "lost.json"
    tactus("-R50", "-n5", "--idle=50", "-o", kept, mock().url)
    result = json.loads(kept.read_text())
    result["connections"]["idle"].update(open=49, closed=1)
    lost.write_text(json.dumps(result))
    done = tactus("compare", kept, lost, "--max-regression", "idle_lost=1%", code=3)
    assert any("idle_lost" in line and "+2.00 pt" in line for line in done.stdout.splitlines())


def test_a_run_without_them_says_null(mock):
    assert run("-n1", mock().url)["connections"]["idle"] is None


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize("http2", [False, True])
def test_nginx_logs_one_request_for_each(nginx, tls, http2):
    server = nginx(listen="http2" if http2 else "", log_format="$connection")
    result = run("-c1", "-n10", "--idle=40", "-k", *["--http2"] * http2,
                 server.tls_url if tls else server.url)
    assert counts(result) == (40, 40, 0, 0)
    log = server.access_log()
    assert sorted(log.count(number) for number in set(log)) == [1] * 40 + [10]


def test_websockets(serve):
    result = run("--ws", "-c1", "-n10", "--idle=40", serve().url + "/ws")
    assert counts(result) == (40, 40, 0, 0) and result["websocket_replies"] == 10


@pytest.mark.parametrize("http2", [False, True])
def test_a_server_that_closes_them_fails_a_gate(nginx, http2):
    server = nginx(listen="http2" if http2 else "", http="keepalive_timeout 100ms;")
    result = run("-c1", "-R50", "-d2s", "--idle=40", "--slo-p99=20s", *["--http2"] * http2,
                 server.url, code=3)
    assert counts(result) == (40, 0, 40, 0)
    assert not result["verdict"]["valid"]


def test_a_ramp_is_in_the_series_the_reports_and_a_merge(serve, tmp_path):
    url = serve().url
    files = [tmp_path / f"{shard}.json" for shard in range(2)]
    series, page = tmp_path / "series", tmp_path / "page.html"
    for shard, file in enumerate(files):
        tactus("-R100", "-d1s", "--idle=41", "--ramp-up=800ms", "--interval=200ms", "--seed=1",
               f"--shard={shard}/2", "--overwrite", "--timeseries", series, "--format=json",
               "-o", file, url)
    rows = [json.loads(line) for line in series.read_text().splitlines()]
    opened = [counts(row)[0] for row in rows]
    assert opened == sorted(opened) and counts(rows[-1]) == (20, 20, 0, 0)

    # They ran one after the other, which a merge would hold against them.
    first, second = (json.loads(file.read_text()) for file in files)
    files[1].write_text(json.dumps({**second, "start_unix_ns": first["start_unix_ns"]}))
    whole = tmp_path / "whole.json"
    tactus("merge", *files, "-o", whole)
    assert counts(parse_result(whole.read_text())) == (41, 41, 0, 0)
    assert "41 open" in tactus("report", whole).stdout
    tactus("report", whole, "-o", page)
    assert "Latency against connections" in page.read_text()


@pytest.mark.parametrize("options, words", [
    ("--ramp-up=1s", "--ramp-up needs --idle"),
    ("--idle=5 --ramp-up=11s", "--ramp-up is longer than the run"),
    ("--idle=5 --ramp-up=1s -n5", "--requests"),
    ("--idle=5 --disable-keepalive", "--disable-keepalive"),
    ("--idle=5 --script=/dev/null", "--script"),
    ("find --idle=5 --ramp-up=1s", "--ramp-up"),
])
def test_what_cannot_work_is_refused_by_name(mock, options, words):
    server = mock()
    assert words in tactus(*options.split(), server.url, code=2).stderr
    assert not server.connections
