"""`make bench` still runs. Its figures mean nothing here, so only their shape is checked."""

import os
import re
import sys

import pytest
from harness import ROOT, TACTUS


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
