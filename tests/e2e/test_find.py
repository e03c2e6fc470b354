"""The search for capacity, and a ramp's knee."""

import signal
import time

import pytest
from capacity import queue_of
from harness import TACTUS, answer, free_port, response, start, strict_json, tactus, wait_until


def find(*args, **options):
    return strict_json(tactus("find", "--format", "json", *args, timeout=120, **options).stdout)


def test_it_lands_on_a_known_capacity(mock, tmp_path):
    server = mock(queue_of(150))
    page = tmp_path / "find.html"
    found = find("--slo-p99", "400ms", "-R", "120:200", "-d", "1.5s", "--html", page, server.url)
    assert found["max_rate"] == pytest.approx(150, rel=0.1)
    assert found["confirmed"] and found["failed_rate"] <= found["max_rate"] * 1.03
    assert sum(s["passed"] for s in found["steps"] if s["rate"] == found["max_rate"]) >= 2
    assert all(step["target_rate"] == step["rate"] for step in found["steps"])
    assert "<svg" in page.read_text()


def test_a_valid_step_with_a_growing_backlog_does_not_hold(mock):
    found = find("--slo-p99", "5s", "-R", "104:105", "-d", "2s", "-c", 40, mock(queue_of(100)).url,
                 code=3)
    assert found["max_rate"] is None and not any(step["passed"] for step in found["steps"])


def test_the_pool_grows_unless_it_is_given(mock):
    server = mock(answer(delay=0.2))
    grown = find("--slo-p99", "1s", "-R", "99:100", "-d", "1s", server.url)
    assert (grown["max_rate"], grown["limit"]) == (100, "none")
    assert grown["steps"][-1]["connections"]["peak"] > 20
    fixed = find("--slo-p99", "1s", "-R", "99:100", "-d", "1s", "-c", 5, server.url, code=3)
    assert (fixed["max_rate"], fixed["limit"]) == (None, "connections")
    assert "raise -c" in fixed["message"]


def test_the_generators_limit_is_not_called_the_servers(mock, tmp_path):
    script = tmp_path / "slow.lua"
    script.write_text("""request = function()
        local begun = os.clock()
        while os.clock() - begun < 0.01 do end
        return wrk.format()
    end""")
    found = find("--slo-p99", "50ms", "-R", "300:400", "-d", "0.5s", "-t", 1, "-s", script,
                 mock().url, code=3)
    assert found["limit"] == "generator" and "not the server's" in found["message"]


def test_it_waits_for_the_server_to_recover(mock):
    refusing_until = 0

    def sulks_after_too_much(connection, request):
        """Refuses everything for 1.5 s after the 31st request of a step."""
        nonlocal refusing_until
        if len(connection.requests) == 31:
            refusing_until = time.monotonic() + 1.5
        connection.send(response(status=503 if time.monotonic() < refusing_until else 200))

    found = find("--max-error-rate", 0, "-R", "60:64", "-d", "0.5s", "-c", 1,
                 mock(sulks_after_too_much).url)
    assert len(found["steps"]) > 1
    assert all(step["ledger"]["ok"] == 30 for step in found["steps"])


def test_a_lost_step_ends_early(mock):
    server = mock(answer(delay=0.05))
    found = find("--slo-p99", "10ms", "-R", "20:40", "-d", "6s", server.url, code=3)
    assert (found["max_rate"], found["limit"]) == (None, "server")
    assert all(step["duration_s"] < 5 for step in found["steps"])


def test_an_interrupt_gives_what_is_known(mock):
    with start("find", "--slo-p99", "1s", "-R", 10, "-d", "1s", mock().url) as process:
        wait_until(lambda: "pass" in process.stderr, "a step")
        done = process.stop(signal.SIGINT)
    assert done.code == 130
    assert "not confirmed" in " ".join(done.stdout.split()) and "<- highest" in done.stdout


def test_it_starts_the_server_and_gives_its_cost():
    port = free_port()
    found = find("--slo-p99", "1s", "-R", "49:50", "-d", "1s", f"http://127.0.0.1:{port}/",
                 "--serve", f"{TACTUS} serve -t 1 --port {port} --tls-port 0")
    assert all(step["server"]["cpu_per_req_us"] > 0 for step in found["steps"])


def test_no_server_ends_it_at_once(tmp_path):
    saved = tmp_path / "found.json"
    tactus("find", "--slo-p99", "1s", "-o", saved, f"http://127.0.0.1:{free_port()}/", code=1)
    found = strict_json(saved.read_text())
    assert found["max_rate"] is None and len(found["steps"]) == 1
    assert "refused" in found["message"]


@pytest.mark.parametrize("words", [("-R", "9:3"), ("--format", "wrk"), ("--slo", "x:p50=1ms")])
def test_bad_options_are_refused_before_any_load(mock, words):
    server = mock()
    assert tactus("find", *words, server.url, code=2).stderr.count("\n") == 1
    assert not server.connections


@pytest.mark.parametrize("rates", ["0:250", "250:0"])
def test_a_ramp_shows_the_capacity(mock, rates):
    done = tactus("--format", "json", "-R", rates, "-d", "6s", "-c", 30, mock(queue_of(100)).url)
    ramp = strict_json(done.stdout)["ramp"]
    assert ramp["outcome"] == "fell_behind"
    assert ramp["knee_rate"] == pytest.approx(100, rel=0.2)


def test_a_slow_steady_server_keeps_up_with_a_ramp(mock):
    done = tactus("-R", "10:60", "-d", "6s", "-c", 80, mock(answer(delay=0.8)).url)
    # A stall of the machine in the last second is the one thing that may leave it open.
    assert "kept up throughout" in done.stdout or "too briefly" in " ".join(done.stdout.split())
