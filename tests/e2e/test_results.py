"""The result as a stored format, and the gates."""

import re
import time

import pytest
from harness import ROOT, answer, free_port, response, run, strict_json, tactus

SAMPLES = ROOT / "tests/fixtures/schema-1"


def key_paths(value, prefix=""):
    """Of every member, but for those whose keys depend on the run."""
    if not isinstance(value, dict) or prefix in ("statuses.", "error_details.", "config."):
        return set()
    return {path for key, member in value.items()
            for path in {prefix + key} | key_paths(member, f"{prefix}{key}.")}


@pytest.mark.parametrize("name", ["run", "bench", "find", "shard-0", "merged"])
def test_every_sample_of_schema_1_still_opens(name):
    assert "<svg" in tactus("report", SAMPLES / f"{name}.json", "--format", "html").stdout


def test_stored_figures_keep_their_meaning():
    stored = strict_json((SAMPLES / "merged.json").read_text())
    again = strict_json(tactus("merge", "--format", "json", *SAMPLES.glob("shard-*.json")).stdout)
    for key in ("ledger", "latency_us", "service_us", "bytes", "target_rate", "rate_ratio"):
        assert again[key] == stored[key]
    done = tactus("compare", "--format", "json", SAMPLES / "bench.json", SAMPLES / "run.json")
    assert strict_json(done.stdout)["a"]["runs"] == 2


def test_a_result_keeps_every_key_of_schema_1_and_the_manual_has_each(mock):
    stored = strict_json((SAMPLES / "shard-0.json").read_text())
    result = run("-R", 20, "-d", "1s", mock().url)
    assert key_paths(stored) - key_paths(result) <= {
        path for path in key_paths(stored) if path.startswith("detail.evidence.")}
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/results.md").read_text()))
    assert set(result) <= documented


@pytest.mark.parametrize("words", [
    "-n 30", "-d 0.3s --warmup 0.2s", "-R 50 -n 7", "-R 0.5 -d 0.3s", "-R 0:90 -d 0.4s",
    "-R 100 -d 1.5s --interval 10ms", "-R 90 -d 0.4s --arrivals poisson --disable-keepalive",
    "-R 200 -d 0.4s -c 1 --deadline 20ms --deadline-abort", "-R 200 -d 0.4s -c 2 -p 4",
    "-R 50 -d 0.4s -T 5ms --no-record-timeouts", "-R 50 -d 0.2s --ws", "-n 1 --connect-to {closed}",
])
def test_any_result_reads_back_unchanged(mock, tmp_path, words):
    def uneven(connection, request):
        time.sleep(0.01)
        if request.index % 7 == 6:
            connection.reset()
        connection.send(response(status=503 if request.index % 5 == 4 else 200))

    saved = tmp_path / "run.json"
    tactus(*words.format(closed=f"127.0.0.1:{free_port()}").split(), "--format", "json",
           "-o", saved, mock(uneven).url, code=(0, 1))
    again = tactus("report", "--format", "json", saved).stdout
    assert strict_json(again) == strict_json(saved.read_text())


@pytest.mark.parametrize("content, cause", [
    (lambda text: text[:len(text) // 2], r"bad\.json:\d+: the file is truncated"),
    (lambda text: "", "bad.json is empty"),
    (lambda text: "Running 10s test\n", r"bad\.json:1: not a JSON result"),
    (lambda text: '{"zrk_version": "1.0"}', "bad.json is not a tactus result"),
    (lambda text: text.replace('"schema": 1', '"schema": 2'), "newer tactus"),
    (lambda text: text.replace('"unsent": 0', '"unsent": 1'), "ledger does not add up"),
])
def test_a_bad_file_is_named_and_refused(tmp_path, content, cause):
    bad, good = tmp_path / "bad.json", SAMPLES / "shard-0.json"
    bad.write_text(content(good.read_text()))
    for command in ("compare", "merge"):
        done = tactus(command, good, bad, code=2)
        assert re.search(cause, done.stderr) and done.stderr.count("\n") == 1 and not done.stdout


def test_a_file_from_a_windows_editor_opens(tmp_path):
    saved = tmp_path / "run.json"
    saved.write_bytes(b"\xef\xbb\xbf" + (SAMPLES / "run.json").read_bytes().replace(b"\n", b"\r\n"))
    assert "No change" in tactus("compare", SAMPLES / "run.json", saved).stdout


def checks_of(result):
    return {check["name"]: check["passed"] for check in result["gates"]["checks"]}


def test_each_gate_has_a_line(mock):
    url = mock(answer(delay=0.02)).url
    gates = ("--slo-p99", "5s", "--slo", "p50=10ms", "--max-error-rate", "0%")
    assert checks_of(run("-n", 10, *gates, url, code=3)) == {
        "p99": True, "p50": False, "error_rate": True, "valid": True}
    assert re.search(r"FAIL +p50 is .* over 10.0 ms", tactus("-n", 10, *gates, url, code=3).stdout)
    assert run("-n", 10, "--slo", "max=5s", url)["gates"]["passed"]


def test_quick_refusals_do_not_pass_a_latency_gate(mock):
    def one_in_fifty_is_refused(connection, request):
        connection.send(response(status=429 if request.index % 50 == 0 else 200))

    url = mock(one_in_fifty_is_refused).url
    result = run("-n", 100, "--slo-p99", "5s", "--slo", "p98=5s", url, code=3)
    assert checks_of(result) == {"p99": False, "p98": True, "valid": True}
