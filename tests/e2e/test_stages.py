"""Stages, and the judging of journeys, against mocks of known capacity.

A busy machine only makes things slower, so these are counts and lower bounds. The exact figures are
tested on the simulator, in tests/unit/test_stages.c and test_journey_verdicts.c.
"""

import json

import pytest
from capacity import queue_of
from harness import answer, parse_result, response, run, strict_json, tactus

SPIKE = "0.5s@20,0.5s@200,2s@20"


def checks(judged):
    return {check["name"]: check["passed"] for check in judged["gates"]["checks"]}


def test_a_spikes_backlog_is_still_there_in_the_next_stage(mock, tmp_path):
    """At 50 a second the spike leaves 75 requests, and 30 a second to spare take 2.5 s for them."""
    saved, page, series = tmp_path / "run.json", tmp_path / "run.html", tmp_path / "series.jsonl"
    tactus("--stages", SPIKE, "--slo", "recovery=1s", "--format", "json", "-o", saved, "--html",
           page, "--timeseries", series, "--interval", "0.5s", mock(queue_of(50)).url, code=3)
    result = parse_result(saved.read_text())
    _, spike, after = result["stages"]
    assert [stage["ledger"]["scheduled"] for stage in result["stages"]] == [10, 100, 40]
    assert [stage["start_s"] for stage in result["stages"]] == [0, 0.5, 1]
    assert result["target_rate"] == 50
    assert not spike["verdict"]["valid"] and spike["rate_ratio"] < 0.5
    assert not result["verdict"]["valid"]
    assert after["latency_us"]["p50"] > 800_000
    assert (spike["recovered"], spike["recovery_s"]) == (False, None)
    assert checks(spike) == {"recovery": False}
    rows = [json.loads(line) for line in series.read_text().splitlines()]
    assert [(row["stage"], row["target_rate"]) for row in rows[:3]] == [(1, 20), (2, 200), (3, 20)]
    assert "<h2>Stages</h2>" in page.read_text()
    text = " ".join(tactus("report", saved).stdout.split())
    assert "did not recover after stage2" in text and "stage3 2s 20" in text


def test_shards_merge_stage_by_stage_and_a_pause_sends_nothing(mock, tmp_path):
    server = mock(answer())
    files = [tmp_path / f"{index}.json" for index in range(2)]
    for index, file in enumerate(files):
        tactus("--stages", "0.2s@50,0.2s@0,0.4s@0:100", "--shard", f"{index}/2", "--format", "json",
               "-o", file, server.url)
    merged = parse_result(tactus("merge", "--format", "json", *files, code=3).stdout)
    assert [stage["ledger"]["scheduled"] for stage in merged["stages"]] == [10, 0, 20]
    assert [stage["rate_end"] for stage in merged["stages"]] == [50, 0, 100]
    compared = strict_json(tactus("compare", "--format", "json", *files).stdout)
    assert "stage3:p99" in [change["name"] for change in compared["changes"]]


@pytest.mark.parametrize("args, words", [
    (("--stages", "1s@10,2s"), "stage 2: '2s' is not TIME@RATE"),
    (("--stages", "1s@10", "-R", 5), "--stages"),
    (("--stages", "1s@10,1s@5", "--slo", "stage3:p99=1s"), "stage1 to stage2"),
    (("-R", 10, "--slo", "recovery=1s"), "needs --stages"),
    (("--stages", "1s@10,1s@20", "--slo", "recovery=1s"), "there is no spike"),
    (("--stages", "1s@10,1s@20,1s@5", "--slo", "stage3:recovery=1s"), "stage3 is no spike"),
    (("-R", 10, "--slo", "journey.p95=1s"), "no --journey"),
    (("find", "--stages", "1s@10"), "--stages"),
])
def test_what_cannot_work_is_refused_before_any_load(mock, args, words):
    server = mock(answer())
    assert words in tactus(*args, server.url, code=2).stderr
    assert not server.requests


def test_a_failing_last_step_fails_the_gates_of_its_journey(mock, tmp_path):
    payments = 0

    def declines_every_fifth_payment(connection, request):
        nonlocal payments
        payments += request.target == "/pay"
        declined = request.target == "/pay" and payments % 5 == 0
        connection.send(response(status=402 if declined else 200))

    shop, saved = tmp_path / "shop.http", tmp_path / "run.json"
    shop.write_text("### browse\n# @repeat 19\nGET /items\n\n### pay\nGET /pay\n")
    result = run("--journey", shop, "--users", 1, "-n", 10, "--max-error-rate", "5%", "--slo",
                 "journey.p90=1m", "--slo", "journey.p50=1m",
                 mock(declines_every_fifth_payment).url, code=3)
    journeys = result["journeys"]
    assert [journeys[key] for key in ("scheduled", "completed", "failed")] == [10, 8, 2]
    assert (result["error_rate"], journeys["error_rate"]) == (0.01, 0.2)
    assert checks(result) == {"error_rate": False, "journey.p90": False, "journey.p50": True,
                              "valid": False}
    saved.write_text(json.dumps(result))
    assert "8 completed, 2 failed" in tactus("report", saved).stdout
    journeys["failed"], journeys["completed"] = 0, 10
    saved.write_text(json.dumps(result))
    assert "journeys.completed" in tactus("report", saved, code=2).stderr


def test_a_server_too_slow_for_all_the_steps_does_not_hold_the_rate_of_journeys(mock, tmp_path):
    shop = tmp_path / "shop.http"
    shop.write_text("### a\nGET /a\n\n### b\nGET /b\n\n### c\nGET /c\n")
    result = run("--journey", shop, "-R", 40, "-d", "1s", mock(queue_of(60)).url)
    assert result["target_rate"] == result["journeys"]["scheduled"] == 40
    assert not result["verdict"]["valid"] and result["achieved_rate"] <= 25
