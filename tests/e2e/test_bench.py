"""tactus bench: profiles, validation, runs, and the examples."""

import json
import os
import signal
import time

import pytest

from harness import (ROOT, TACTUS, answer, free_port, parse_result, response, start, strict_json,
                     tactus, wait_until)
from test_cost import Costly

LIGHT = ("-R50", "-c2", "-d0.4s", "-T30s")


def bench(*args, **options):
    return parse_result(tactus("bench", "--format=json", *args, **options).stdout)


def serving(tls=False):
    """The URL of a tactus serve, and the words that start it."""
    port = free_port()
    ports = ("--port", 0, "--tls-port", port) if tls else ("--port", port, "--tls-port", 0)
    return f"http{'s' * tls}://localhost:{port}", "--", TACTUS, "serve", *ports


@pytest.fixture
def profile(tmp_path):
    def write(text="", name="mine.ini"):
        path = tmp_path / name
        path.write_text(f"rate = 50\nconnections = 2\nduration = 0.4s\ntimeout = 30s\n{text}\n")
        return path
    return write


def test_the_built_in_profiles_are_the_files():
    names = [line.split()[0] for line in tactus("bench", "--list").stdout.splitlines()]
    assert names == ["echo-10k", "latency-10k", "latency-1m"]
    for name in names:
        assert tactus("bench", "--show", name).stdout == (ROOT / f"profiles/{name}.ini").read_text()
    assert "latency-1m" in tactus("bench", "latency-2m", code=2).stderr


@pytest.mark.threaded
def test_one_command_validates_runs_and_keeps_the_best():
    result = bench("echo-10k", *LIGHT, "--name=mine", *serving(tls=True))
    assert (result["name"], result["profile"]) == ("mine", "echo-10k")
    assert result["validation"]["passed"]
    assert result["overridden"]
    assert result["overrides"] == ["rate", "connections", "duration", "timeout"]
    assert [run["ledger"]["ok"] + run["ledger"]["unsent"] for run in result["runs"]] == [20] * 3
    assert all(run["server"]["cpu_usec"] > 0 for run in result["runs"])
    assert len({run["fingerprint"] for run in result["runs"]}) == 1
    assert result["latency_histogram"] == result["runs"][result["kept_run"]]["latency_histogram"]


@pytest.mark.parametrize("keep, place", [("best", 0), ("median", 1)])
def test_runs_are_kept_by_their_tails_and_valid_ones_first(mock, profile, keep, place):
    def handle(connection, request):
        """The first run has a slow start, and the second, with the best tail, has errors."""
        run = connection.index // 2
        time.sleep([0.1, 0, 0.005][run] if request.index % 20 == 0 else 0)
        connection.send(response(status=500 if run == 1 and request.index % 2 else 200))

    result = bench(profile(), mock(handle).url, "--keep", keep)
    assert not result["runs"][1]["verdict"]["valid"] and result["server"] is None
    # A busy machine can change which of the other two is better, or fail one.
    standings = [(number not in result["failed_runs"], score or 0)
                 for number, score in enumerate(result["run_scores"])]
    assert standings[result["kept_run"]] == sorted(standings, reverse=True)[place]
    assert len(result["failed_runs"]) > 1 or result["spread"]["p99"] > 0


@pytest.mark.parametrize("gate, code", [((), 0), (("--max-error-rate", 0), 3)])
def test_gates_hold_for_every_run_and_the_board_shows_those_that_failed(
        mock, profile, tmp_path, gate, code):
    def handle(connection, request):
        """The second and third runs fail every other request."""
        connection.send(response(status=500 if connection.index > 1 and request.index % 2 else 200))

    saved = tmp_path / "flaky.json"
    done = tactus("bench", profile(), mock(handle).url, "-q", *gate, "-o", saved, code=code)
    result = parse_result(saved.read_text())
    assert result["failed_runs"][-2:] == [1, 2]
    assert "too many errors" in done.stderr
    assert f"{len(result['failed_runs'])} of 3 runs failed" in tactus("score", saved).stdout
    if gate:
        first_is_clean = result["runs"][0]["error_rate"] == 0  # unless it was held up at its end
        assert [run["gates"]["checks"][0]["passed"] for run in result["runs"]] == [
            first_is_clean, False, False]
        assert not result["gates"]["passed"]
        assert f"in run {2 if first_is_clean else 1}, error rate is" in done.stderr


def test_a_rate_beyond_reach_ends_on_time_and_is_flagged():
    done = tactus("bench", "latency-1m", "-R50M", "-c8", "-d0.3s", "--runs=1", *serving())
    assert "flagged, missed the rate" in done.stdout
    assert "overridden: runs, rate, connections, duration" in done.stdout


def test_a_profile_of_ones_own_finds_its_files_and_yields_to_the_command_line(
        mock, profile, tmp_path):
    server = mock(answer())
    (tmp_path / "body.txt").write_text("hello")
    (tmp_path / "headers.txt").write_text("X-File: 1\n")
    path = profile(f"url = {server.url}/here\nruns = 1\nbody = @body.txt\nheader = @headers.txt\n"
                   f"header = X-Token: {'t' * 5000}\nheader = X-Side: profile\nweight-mean = 1")
    result = bench(path, "-R", "0.05k", cwd="/")
    assert (result["profile"], result["overridden"], len(result["runs"])) == ("mine", False, 1)
    assert result["weights"]["mean"] == 1
    assert bench(path, "-H", "x-side: typed")["overrides"] == ["header"]
    first, last = server.requests[0], server.requests[-1]
    assert (first.target, first.body, len(first.headers["x-token"])) == ("/here", b"hello", 5000)
    assert (last.headers["x-file"], last.headers["x-side"]) == ("1", "typed")


@pytest.mark.parametrize("line, words", [
    ("conections = 5", "mine.ini:5: unknown"), ("runs = 0", "mine.ini:5: "),
    ("rate = 7", "mine.ini:5: rate was given on line 1"), ("version = 99", "needs tactus 99"),
    ("body = @missing", "missing"),
])
def test_a_bad_profile_is_refused_before_any_load(mock, profile, line, words):
    server = mock(answer())
    done = tactus("bench", profile(line), server.url, code=2)
    assert words in done.stderr and done.stderr.count("\n") == 1
    assert not server.requests


@pytest.fixture
def earlier(tmp_path):
    """A result file that must come through the test unchanged."""
    path = tmp_path / "earlier.json"
    path.write_text("precious")
    yield path
    assert path.read_text() == "precious"


def test_a_failed_validation_gives_no_score(mock, earlier):
    done = tactus("bench", "latency-10k", mock(answer()).url, *LIGHT, "-o", earlier, code=3)
    assert "failed validation" in done.stderr and not done.stdout


def test_no_server_and_no_ok_response_give_no_result(mock, profile, earlier):
    nowhere = f"http://127.0.0.1:{free_port()}"
    assert "refused" in tactus("bench", "latency-10k", nowhere, "-o", earlier, code=1).stderr
    failing = mock(answer(response(status=500))).url
    assert "no ok response" in tactus("bench", profile(), failing, "-o", earlier, code=1).stderr


def test_a_server_that_dies_is_named_with_its_last_words(tmp_path, profile, earlier):
    server = Costly(tmp_path, "dies")
    done = tactus("bench", profile(), server.url, "-o", earlier, "--", *server.command, code=1)
    assert "killed by signal 9" in done.stderr and "out of \\x1b[31mluck" in done.stderr
    assert not server.alive()


def test_ctrl_c_reports_stops_the_server_and_spares_the_file(tmp_path, profile, earlier):
    server = Costly(tmp_path, "workers")
    with start("bench", profile(), server.url, "-d60s", "-o", earlier, "--", *server.command) as it:
        wait_until(lambda: len(server.account()) > 3, "some requests")
        done = it.stop(signal.SIGINT)
    assert done.code == 130 and "flagged, interrupted" in done.stderr
    assert not server.alive()


def test_results_are_ranked_only_under_the_same_load(serve, profile, tmp_path):
    first, second = serve(), serve()
    path = profile("url = http://localhost:1/baseline11?a=1&b=2\nruns = 1\nweight-p99 = 1")
    a, b, c = (tmp_path / f"{name}.json" for name in "abc")
    tactus("bench", path, first.url, "-o", a, "--html", tmp_path / "a.html")
    tactus("bench", path, second.url, "-o", b)
    tactus("bench", path, second.url, "-c3", "-o", c)
    board = strict_json(tactus("score", "--format=json", a, b).stdout)
    assert sorted(row["name"] for row in board["rows"]) == ["a", "b"]
    assert board["weights"]["p99"] == 1 and "<svg" in (tmp_path / "a.html").read_text()
    assert "connections: 2 against 3" in tactus("score", a, c, code=2).stderr
    assert "overridden" in tactus("score", c).stdout

    moved = json.loads(b.read_text())
    moved["generator"]["host"] = "elsewhere"
    b.write_text(json.dumps(moved))
    assert "different hosts" in tactus("score", a, b).stdout
    b.write_text(json.dumps({**moved, "tactus_version": "9.0.0"}))
    assert "against 9.0.0" in tactus("score", a, b, code=2).stderr


def test_the_examples_make_a_board(spawn, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    done = spawn(ROOT / "examples/echo-10k/board.sh", tmp_path, *LIGHT, "--runs=1", env={
        "TACTUS": TACTUS, "PORT": str(free_port()), "TMPDIR": str(scratch)}).wait(120)
    assert done.code == 0, done.stderr
    for name in ("tactus-serve", "nginx", "python"):
        result = parse_result((tmp_path / f"{name}.json").read_text())
        assert result["validation"]["passed"] and result["ledger"]["scheduled"] == 20
        assert result["ledger"]["ok"] == 20 - result["ledger"]["unsent"]
        assert result["server"]["cpu_usec"] > 0
        assert name in done.stdout and name in (tmp_path / "board.html").read_text()
    assert not os.listdir(scratch)
