"""What only the optimised build, with the machine to itself, can show."""

import os

import pytest
from harness import patient, run, timely

pytestmark = pytest.mark.optimised

CPUS = sorted(os.sched_getaffinity(0))


@patient
def test_the_rate_holds_with_far_more_threads_than_cores(serve):
    two_cores = ("taskset", "-c", ",".join(str(cpu) for cpu in CPUS[:2]))
    result = run("-t64", "-c1024", "-R50k", "-d2s", serve("-t1").url + "/baseline11?a=1&b=2",
                 prefix=two_cores)
    assert result["ledger"]["scheduled"] == 100_000
    timely(result["rate_ratio"] >= 0.99 and result["verdict"]["valid"], result["verdict"])


@patient
def test_a_generator_that_is_starved_of_cpu_takes_the_blame(serve):
    server = serve("-t1")
    os.sched_setaffinity(server.pid, CPUS[-1:])
    beside_a_busy_loop = ("taskset", "-c", CPUS[0], "sh", "-c",
                          'while :; do :; done & exec nice -n 12 "$@"', "sh")
    result = run("-t1", "-c256", "-R50k", "-d2s", server.url + "/baseline11?a=1&b=2",
                 prefix=beside_a_busy_loop)
    timely(result["verdict"]["limit"] == "generator", result["verdict"])
    timely(result["lag_us"]["p50"] > 10 * result["queue_us"]["p50"], result)
