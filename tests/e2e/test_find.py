"""The search for capacity, and a ramp's knee.

A busy machine can fail any step, so these tests hold whichever steps pass. The exact answers are
tested on the simulator, in tests/unit/test_find.c and test_ramp.c.
"""

import signal

import pytest
from capacity import queue_of
from harness import TACTUS, answer, free_port, response, start, strict_json, tactus, wait_until


def find(*args):
    done = tactus("find", "--format", "json", *args, timeout=140, code=(0, 3))
    found = strict_json(done.stdout)
    assert (done.code == 3) == (found["max_rate"] is None)
    return found


def test_it_confirms_both_ends_and_stays_within_a_servers_quota(mock, tmp_path):
    def serves_ten(connection, _request):
        connection.send(response(status=200 if len(connection.requests) <= 10 else 503))

    page = tmp_path / "find.html"
    found = find("--slo-p99", "20s", "-R", "9.8:11", "-d", "1s", "-c", 1, "--html", page,
                 mock(serves_ten).url)
    assert found["confirmed"] and all(s["target_rate"] == s["rate"] for s in found["steps"])
    assert sum(not s["passed"] for s in found["steps"] if s["rate"] == found["failed_rate"]) >= 2
    if found["max_rate"]:
        assert found["max_rate"] <= 10 and found["failed_rate"] <= found["max_rate"] * 1.03
        assert sum(s["passed"] for s in found["steps"] if s["rate"] == found["max_rate"]) >= 2
    assert "<svg" in page.read_text()


def test_the_pool_grows_unless_it_is_given(mock):
    search = ("--slo-p99", "20s", "-R", "99:100", "-d", "1s", mock(answer(delay=0.2)).url)
    assert max(step["connections"]["peak"] for step in find(*search)["steps"]) >= 20
    fixed = find("-c", 5, *search)
    assert fixed["max_rate"] is None
    assert {step["connections"]["peak"] for step in fixed["steps"]} == {5}


def test_it_waits_for_the_server_to_recover(mock):
    refusals_left = 0

    def sulks_after_too_much(connection, _request):
        """After the 30th request of a step, refuses the rest of it and then six more."""
        nonlocal refusals_left
        is_too_much = len(connection.requests) > 30
        status = 503 if is_too_much or refusals_left else 200
        refusals_left = 6 if is_too_much else max(0, refusals_left - 1)
        connection.send(response(status=status))

    found = find("--max-error-rate", 0, "-R", "60:64", "-d", "0.5s", "-c", 1,
                 mock(sulks_after_too_much).url)
    assert len(found["steps"]) > 1
    assert all(step["ledger"]["ok"] == min(30, step["requests"]) for step in found["steps"])


def test_a_lost_step_ends_early(mock):
    server = mock(answer(delay=0.05))
    found = find("--slo-p99", "10ms", "-R", "20:40", "-d", "6s", server.url)
    assert found["max_rate"] is None
    assert any(step["duration_s"] < 6 for step in found["steps"])


def test_an_interrupt_gives_what_is_known(mock):
    with start("find", "--slo-p99", "20s", "-R", 10, "-d", "1s", mock().url) as process:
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
def test_a_ramp_past_the_capacity_has_not_kept_up(mock, tmp_path, rates):
    saved = tmp_path / "ramp.json"
    tactus("-R", rates, "-d", "6s", "-c", 30, "-o", saved, mock(queue_of(100)).url)
    ramp = strict_json(saved.read_text())["ramp"]
    assert ramp["outcome"] != "kept_up"
    assert (ramp["knee_rate"] is not None) == (ramp["outcome"] == "fell_behind")
    assert ramp["message"] in " ".join(tactus("report", saved).stdout.split())
