"""Progress lines, the time series and the .hgrm table."""

import collections
import datetime
import fcntl
import os
import subprocess

import pytest

from harness import (decode_histograms, parse_result, response, run, start, strict_json, tactus,
                     wait_until)


def every_fourth_fails(connection, _request):
    connection.send(response(status=500 if len(connection.requests) % 4 == 0 else 200))


@pytest.mark.threaded
def test_rows_add_up_to_the_run(mock, tmp_path):
    result = run("-R200", "-c2", "-d1s", "--warmup", "200ms", "--interval", "250ms", "--timeseries",
                 tmp_path / "rows", "--timeseries-histogram", mock(every_fourth_fails).url)
    rows = [strict_json(line) for line in (tmp_path / "rows").read_text().splitlines()]
    assert [(row["t"], row["target_rate"]) for row in rows] == [(n / 4, 200) for n in (1, 2, 3, 4)]
    for key in "requests", "bytes":
        assert sum(row[key] for row in rows) == result[key]
    assert sum(row["errors"] for row in rows) == 200 - result["ledger"]["ok"] > 0
    for kind, count in result["errors"].items():
        assert sum(row["errors_by_kind"][kind] for row in rows) == count
    assert max(row["latency_us"]["max"] or 0 for row in rows) == result["latency_us"]["max"]
    assert (decode_histograms(*(row["latency_histogram"] for row in rows))
            == decode_histograms(result["latency_histogram"]))


def test_rows_have_the_clock_statuses_entries_and_the_servers_use(serve, tmp_path):
    server = serve()
    (tmp_path / "urls").write_text("/\n/status/503\n")
    result = run("-R200", "-c4", "-t2", "-d1s", "--interval=250ms", "--urls", tmp_path / "urls",
                 "--server-pid", server.pid, "--tag=a=b", "--timeseries", tmp_path / "rows",
                 server.url)
    rows = [strict_json(line) for line in (tmp_path / "rows").read_text().splitlines()]
    for row in rows:
        assert datetime.datetime.fromisoformat(row["time"]).timestamp() == pytest.approx(
            result["start_unix_ns"] / 1e9 + row["t"], abs=0.002)
        assert row["tags"] == {"a": "b"}
    assert sum((collections.Counter(row["statuses"]) for row in rows),
               collections.Counter()) == result["statuses"]
    for place, entry in enumerate(result["entries"]):
        parts = [row["entries"][place] for row in rows]
        assert {part["name"] for part in parts} == {entry["name"]}
        assert sum(part["requests"] for part in parts) == entry["requests"]
        assert sum(part["errors"] for part in parts) == 100 - entry["ledger"]["ok"]
        assert max(part["latency_us"]["max"] or 0 for part in parts) == entry["latency_us"]["max"]

    cpu = [row.get("server", {}).get("cpu_usec") or 0 for row in rows]
    assert sum(cpu) == result["server"]["cpu_usec"] > 0
    assert 0 < rows[-1]["server"]["memory_bytes"] <= result["server"]["peak_memory_bytes"]
    timeline = result["detail"]["timeline"]
    column = timeline["columns"].split().index("server_cpu_us")
    assert [int(row.split()[column]) for row in timeline["rows"]] == cpu


def test_rows_and_lines_come_while_the_run_goes_on(mock, tmp_path):
    with start("-R20", "-d60s", "--interval", "100ms", "--timeseries", "-", "-o",
               tmp_path / "report", mock(every_fourth_fails).url) as process:
        wait_until(lambda: process.stdout.count("\n") > 1 and " of 20 req/s" in process.stderr)
        done = process.stop()
    assert all("achieved_rate" in strict_json(line) for line in done.stdout.splitlines())
    assert "\x1b" not in done.stderr


def test_a_slow_reader_stalls_nothing_and_loses_nothing(mock, tmp_path):
    server = mock()
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    with open(reader) as pipe, start(
            "-R50", "-d1s", "--interval", "10ms", "--timeseries", "-", "--format", "json", "-o",
            tmp_path / "result", server.url, stdout=writer) as process:
        os.close(writer)
        wait_until(lambda: len(server.requests) >= 25, "more rows than the pipe holds")
        rows = [strict_json(line) for line in pipe]
        assert process.wait().code == 0
    assert sum(row["interval_s"] for row in rows) == pytest.approx(1)
    assert sum(row["requests"] for row in rows) == len(server.requests)


def test_a_closed_pipe_ends_the_run_with_a_partial_result(mock, tmp_path):
    with start("-R50", "-d60s", "--interval", "100ms", "--timeseries", "-", "--format", "json",
               "-o", tmp_path / "result", mock().url, stdout=subprocess.PIPE) as process:
        process.popen.stdout.readline()
        process.popen.stdout.close()
        done = process.wait(30)
    assert "time series in standard output is incomplete" in done.stderr
    assert parse_result((tmp_path / "result").read_text())["duration_s"] < 30


@pytest.mark.parametrize("option", ["--timeseries", "--hdr", "--html"])
def test_a_full_disk_is_an_error_and_the_report_still_comes(mock, option):
    done = tactus("-R50", "-d200ms", option, "/dev/full", mock().url, code=1)
    assert any("/dev/full" in line and "No space" in line for line in done.stderr.splitlines())
    assert "p99" in done.stdout


def test_hgrm_agrees_with_the_reference_library(mock, tmp_path):
    result = run("-n777", "-c2", "--hdr", tmp_path / "ours", mock().url)
    (tmp_path / "log").write_text(f"0.0,1.0,0.0,{result['latency_histogram']}\n")
    theirs = subprocess.run(
        ["java", "-Duser.language=en", "-cp", "/usr/share/java/hdrhistogram.jar",
         "org.HdrHistogram.HistogramLogProcessor", "-i", tmp_path / "log",
         "-outputValueUnitRatio", "1000"], check=True, capture_output=True, text=True).stdout
    ours = (tmp_path / "ours").read_text()

    def figures(table):
        rows = [line.split() for line in table.splitlines() if line.strip()[:1].isdigit()]
        return [[float(word) for word in row[:3]] for row in rows]

    def words(table):
        return [word for word in table[table.index("Value"):].split()
                if not word[0].isdigit() and word != "inf"]

    assert words(ours) == words(theirs)
    assert len(figures(ours)) == len(figures(theirs)) > 10
    for (value, share, count), reference in zip(figures(ours), figures(theirs)):
        assert value == pytest.approx(reference[0], rel=1e-3)  # our maximum is exact
        assert (share, count) == (pytest.approx(reference[1], abs=1e-6), reference[2])
