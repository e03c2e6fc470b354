"""Results that tactus 0.1.0 saved with its defaults, beside today's runs of the same commands."""

import pytest

from harness import ROOT, strict_json, tactus

SAVED = ROOT / "tests/fixtures/baselines"
KEY_PATH = "/k/x7Kq2vZp9QmW3rT8bNcA?q=redstart&page=2"
COMMANDS = {
    "plain": ("/",),
    "hidden": (KEY_PATH, "-H", "X-Tenant: bluebird", "-H", "Authorization: Token abc"),
    "mix": ("/", "--mix", SAVED / "mix.http"),
    "urls": ("/", "--urls", SAVED / "urls.txt"),
}


@pytest.fixture
def compare(mock, tmp_path):
    """compare("mix", "/", ...) makes a run, and compares the baseline of that name with it."""
    def run_and_compare(name, path, *words):
        today = tmp_path / "today.json"
        tactus("-R40", "-n24", "-o", today, *words, mock().url.rstrip("/") + path)
        return strict_json(tactus("compare", SAVED / f"{name}.json", today, "--format=json",
                                  "--max-regression", "error_rate=1%", code=(0, 3)).stdout)
    return run_and_compare


def has_same_load(comparison):
    checks = {check["name"]: check["passed"] for check in comparison["gates"]["checks"]}
    return checks["comparable"]


@pytest.mark.parametrize("name", COMMANDS)
def test_the_same_command_has_the_same_load(compare, name):
    comparison = compare(name, *COMMANDS[name])
    assert has_same_load(comparison), comparison["message"]
    assert all(None not in (row["a"], row["b"]) for row in comparison["changes"] if row["entry"])
    assert any("only the number" in note for note in comparison["notes"]) == (
        name in ("mix", "urls"))


def test_another_tenant_is_another_load(compare):
    assert not has_same_load(
        compare("hidden", KEY_PATH, "-H", "X-Tenant: nuthatch", "-H", "Authorization: Token abc"))


def test_other_weights_are_another_load(compare, tmp_path):
    mix = tmp_path / "mix.http"
    mix.write_text((SAVED / "mix.http").read_text().replace("@weight 3", "@weight 1"))
    assert not has_same_load(compare("mix", "/", "--mix", mix))


@pytest.mark.parametrize("name", ["hidden", "mix", "urls"])
def test_no_new_report_shows_what_a_run_would_hide_today(name):
    path = SAVED / f"{name}.json"
    assert "bluebird" in path.read_text()
    for words in (["report", path], ["report", "--format=html", path], ["report", "--json", path],
                  ["compare", SAVED / "plain.json", path]):
        shown = tactus(*words).stdout
        assert "***" in shown
        assert not [word for word in ("bluebird", "redstart", "x7Kq", "550e84") if word in shown]


@pytest.mark.parametrize("name", ["hidden", "mix", "urls"])
def test_a_hidden_copy_keeps_every_figure_and_is_the_same_load(name):
    def figures(value):
        if isinstance(value, (dict, list)):
            return list(map(figures, value.values() if isinstance(value, dict) else value))
        return None if isinstance(value, str) and not value.startswith("HIST") else value

    path = SAVED / f"{name}.json"
    copy = tactus("report", "--json", path).stdout
    assert figures({**strict_json(copy), "config": 0}) == figures(
        {**strict_json(path.read_text()), "config": 0})
    assert tactus("report", "--json", "-", input=copy).stdout == copy
    assert tactus("report", "-", input=copy).stdout == tactus("report", path).stdout


def test_a_built_in_profile_is_ranked_with_its_earlier_result(serve, tmp_path):
    today = tmp_path / "today.json"
    tactus("bench", "latency-10k", serve().url, "-R100", "-c10", "-d1s", "--runs=1", "-o", today)
    board = tactus("score", "--format=json", ROOT / "tests/fixtures/schema-1/bench.json", today)
    assert len(strict_json(board.stdout)["rows"]) == 2
