"""What only the optimised build, with the machine to itself, can show."""

import os

import pytest
from harness import causes, run

pytestmark = pytest.mark.optimised

CPUS = sorted(os.sched_getaffinity(0))


def test_nothing_is_lost_with_far_more_threads_than_cores(serve):
    two_cores = ("taskset", "-c", ",".join(str(cpu) for cpu in CPUS[:2]))
    result = run("-t64", "-c1024", "-R50k", "-d2s", serve("-t1").url + "/baseline11?a=1&b=2",
                 prefix=two_cores)
    assert result["ledger"]["scheduled"] == 100_000
    assert result["ledger"]["ok"] > 0 and causes(result) == {}
