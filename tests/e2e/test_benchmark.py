"""`make bench` still runs. Its figures mean nothing here, so only their shape is checked."""

import os
import re
import sys

import pytest
from harness import ROOT, TACTUS
from harness.network import needs_root


@pytest.mark.optimised
def test_a_section_of_the_benchmark_gives_figures_and_judges_them(spawn):
    done = spawn(sys.executable, "-m", "benchmark", "latency", "--rounds=1", "--seconds=1",
                 "--before", TACTUS,
                 cwd=ROOT, env={"PATH": "/usr/bin:/bin"}).wait(120)
    if len(os.sched_getaffinity(0)) < 2:
        assert "needs two CPUs" in done.stderr
        return
    assert done.code == 0, done.stderr
    rows = [line.split(" | ") for line in done.stdout.splitlines() if line.startswith("| p50")]
    assert len(rows) == 3
    for _, ours, others, _, outcome in rows:
        assert re.match(r"\d", ours)
        assert re.match(r"floor \d.*; zrk \(zrk is not installed\).*; tactus before \d", others)
        assert re.match(r"(met|\*\*missed\*\*) .*; not measured", outcome)


def sections_on_veth(spawn, *prefix):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("the benchmark needs two CPUs")
    done = spawn(*prefix, sys.executable, "-m", "benchmark", "veth", "xdp", "--rounds=1",
                 "--seconds=1", cwd=ROOT, env={"PATH": "/usr/bin:/bin"}).wait(120)
    assert done.code == 0, done.stderr
    return [line.split(" | ") for line in done.stdout.splitlines() if line.startswith("| ")][1:]


@needs_root
@pytest.mark.optimised
def test_every_row_on_a_veth_link_has_a_figure(spawn):
    rows = sections_on_veth(spawn)
    assert len(rows) == 13
    for measure, ours, others, *_ in rows:
        assert re.match(r"\d", ours), (measure, ours)
        if "closed loop" in measure:
            assert re.search(r"packet floor \d", others)


@pytest.mark.optimised
def test_without_root_those_rows_say_what_they_need(spawn):
    unprivileged = ("unshare", "--user") if os.geteuid() == 0 else ()
    assert {row[1] for row in sections_on_veth(spawn, *unprivileged)} == {"(needs root)"}
