"""The `sockets` engine gives the same results with io_uring's batches and without them.

Batches need a crowd of busy connections, so every test here has one.
"""

import os
import re
import sys
import time

import pytest

from harness import ROOT, causes, response, run, start, wait_until


def forbidding(action):
    return (sys.executable, ROOT / "tests/e2e/forbid_io_uring.py", action)


def io_uring_is_allowed():
    def says(path, pattern):
        with open(path) as file:
            return re.search(pattern, file.read(), re.MULTILINE)

    switch = "/proc/sys/kernel/io_uring_disabled"
    return says("/proc/self/status", r"^Seccomp:\s+0") and (
        not os.path.exists(switch) or says(switch, "0"))


@pytest.fixture(params=["io_uring", "epoll"])
def prefix(request):
    if request.param == "epoll":
        return forbidding("kill")
    if not io_uring_is_allowed():
        pytest.skip("io_uring is not allowed here")
    return ()


def test_io_uring_is_used_where_it_is_allowed(mock, prefix):
    server = mock()
    with start("-t1", "-R10", "-d30s", server.url, prefix=prefix) as process:
        wait_until(lambda: server.requests)
        folder = f"/proc/{process.pid}/fd"
        files = [os.path.realpath(f"{folder}/{name}") for name in os.listdir(folder)]
    assert any("[io_uring]" in file for file in files) == (not prefix)


def test_a_filter_that_gives_an_errno_is_no_obstacle(serve):
    result = run("-c32", "-n500", serve().url + "/baseline11?a=1&b=2", prefix=forbidding("errno"))
    assert result["ledger"]["ok"] == 500


@pytest.mark.threaded
@pytest.mark.parametrize("load", [(), ("-R", 1_000_000)], ids=["closed", "backlog"])
@pytest.mark.parametrize("secure, options", [
    (False, ("--body-random", 100)),
    (False, ("--body-random", 3900)),  # a request just fits a batch, and a pipeline does not
    (False, ("--body-random", 900, "--pipeline", 8)),
    (False, ("--body-random", 20_000)),
    (True, ("--body-random", 100, "-k")),
    (False, ("--body-random", 100, "--disable-keepalive")),
])
def test_every_echo_comes_back_on_its_own_connection(serve, prefix, load, secure, options):
    server = serve()
    result = run("-t2", "-c80", "-n2000", "--expect-echo", *load, *options,
                 (server.tls_url if secure else server.url) + "/echo", prefix=prefix)
    assert not causes(result)
    assert result["ledger"]["ok"] + result["ledger"]["unsent"] == 2000
    assert result["ledger"]["ok"] >= 80


def test_resets_in_a_crowd_are_counted_once_each(mock, prefix):
    def reset_some(connection, request):
        if request.index % 10 == 0:
            connection.send(response()[:10])
            connection.reset()
        else:
            connection.send(response())

    server = mock(reset_some)
    result = run("-t1", "-c40", "-n600", "-b", "x", server.url, prefix=prefix)
    assert len(server.requests) == 600
    assert (result["ledger"]["ok"], result["ledger"]["failed"]) == (540, 60)


def test_a_slow_script_is_no_part_of_the_requests_before_it(mock, prefix, tmp_path):
    """The first of a batch waits 150 ms for the others to be made, and must then get its 100."""
    script = tmp_path / "slow.lua"
    script.write_text("""local ffi = require("ffi")
        ffi.cdef("int usleep(unsigned)")
        function request() ffi.C.usleep(50000) return wrk.format() end""")

    def never_answer(_connection, _request):
        time.sleep(5)

    result = run("-t1", "-c8", "-n8", "-T100ms", "-s", script, mock(never_answer).url,
                 prefix=prefix, code=None)
    assert causes(result) == {"timeout": 8}
    assert 99_900 <= result["latency_us"]["min"] and result["latency_us"]["max"] <= 100_100
