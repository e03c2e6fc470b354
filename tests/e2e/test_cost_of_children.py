"""A server that forks for each request is charged for its children, or is given no cost."""

import pathlib
import subprocess

import pytest

from harness import free_port, run, wait_for_port

BURN_US = 5000
LOAD = ("-R50", "-c1", "-n100", "-T30s")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("forking") / "server"
    subprocess.run(["gcc", "-o", path, pathlib.Path(__file__).with_name("forking_server.c")],
                   check=True)
    return path


@pytest.fixture(params=["started", "running"])
def cost_of(request, program, spawn):
    def measure(mode):
        port = free_port()
        if request.param == "started":
            server = ("--serve", f"{program} {port} {mode} {BURN_US}")
        else:
            server = ("--server-pid", spawn(program, port, mode, BURN_US).pid)
            wait_for_port(port)
        return run(*LOAD, *server, f"http://127.0.0.1:{port}/")["server"]
    return measure


@pytest.mark.threaded
@pytest.mark.parametrize("mode", ["nocldwait", "ignores"])
def test_children_that_the_kernel_discards_leave_no_cost(cost_of, mode):
    cost = cost_of(mode)
    assert cost["cpu_usec"] is None and "did not wait" in cost["reason"]


def test_children_that_are_waited_for_are_charged(cost_of):
    assert cost_of("waits")["cpu_per_req_us"] > 0.8 * BURN_US
