"""Comparing saved runs."""

import concurrent.futures
import time

import pytest
from harness import Mock, response, strict_json, tactus


def delays(read_s, write_s):
    def handler(connection, request):
        time.sleep(read_s if request.target == "/read" else write_s)
        connection.send(response())
    return handler


@pytest.fixture
def saved(tmp_path):
    """Three runs each of a server, of its like, and of one whose writes take 20% longer."""
    folder = tmp_path
    mix = folder / "mix.http"
    mix.write_text("# @name read\nGET /read\n\n###\n# @name write\n# @weight 3\nGET /write\n")

    def record(name, number):
        with Mock(delays(0.1, 0.24 if name == "slow" else 0.2)) as server:
            tactus("--mix", mix, "-R", 20, "-d", "4s", "-c", 30 if name == "slow" else 20,
                   "--format", "json", "-o", folder / f"{name}{number}.json", server.url)
        return folder / f"{name}{number}.json"

    with concurrent.futures.ThreadPoolExecutor(9) as pool:
        runs = {name: [pool.submit(record, name, number) for number in range(3)]
                for name in ("old", "same", "slow")}
    return {name: [run.result() for run in side] for name, side in runs.items()}


def compare(*args, **options):
    report = strict_json(tactus("compare", "--format", "json", *args, **options).stdout)
    return report, {change["name"]: change for change in report["changes"]}


def test_a_slowdown_is_flagged_and_the_same_server_passes(saved):
    gate = ("--max-regression", "p50=10%")
    for count, basis in ((1, "windows"), (3, "runs")):
        old = saved["old"][:count]
        compare(*old, "--vs", *saved["same"][:count], *gate)
        report, changes = compare(*old, "--vs", *saved["slow"][:count], *gate, code=3)
        p50 = changes["p50"]
        assert p50["finding"] == changes["write:p50"]["finding"] == "worse"
        assert 0 < p50["low"] < p50["change"] == pytest.approx(0.2, abs=0.07)
        assert report["basis"] == basis and not report["gates"]["passed"]
        assert "connections: 20 against 30" in report["differences"]
        assert any("cannot show" in note for note in report["notes"]) == (count == 1)

    pair = (saved["old"][0], saved["slow"][0])
    compare(*pair, "--max-regression", "read:p50=15%", "--max-regression", "p50=10%,100ms")
    compare(*pair, "--max-regression", "write:p50=10%,10ms", code=3)
    assert "neither side" in tactus("compare", *pair, "--max-regression", "x:p50=1%", code=2).stderr

    assert "B is worse in" in tactus("compare", *pair).stdout
    table = [line for line in tactus("compare", *pair, "--format", "markdown").stdout.splitlines()
             if line.startswith("|")]
    assert len(table) > 10 and {line.count("|") for line in table} == {7}

    twice = tactus("compare", "--format", "json", pair[0], pair[0], "--vs", pair[1])
    assert "counts once" in twice.stderr and strict_json(twice.stdout)["a"]["runs"] == 1


@pytest.mark.parametrize("words", [(), ("a",), ("a", "b", "c"), ("--vs", "a"), ("a", "b", "--vs")])
def test_the_sides_must_be_clear(words):
    assert "--vs" in tactus("compare", *words, code=2).stderr
