"""The server's cost, and the life of a server that tactus starts."""

import os
import pathlib
import shlex
import signal
import socket
import sys
import threading
import time

import pytest

from harness import answer, free_port, parse_result, run, start, tactus, wait_for_port, wait_until

SERVER = pathlib.Path(__file__).with_name("costly_server.py")


class Costly:
    def __init__(self, folder, mode):
        self.port = free_port()
        self.folder = folder / str(self.port)
        self.folder.mkdir()
        self.url = f"http://127.0.0.1:{self.port}/"
        # With a count, all work lies well inside the window, even if its edges are read late.
        self.rested_url = self.url + "rest"
        self.command = [sys.executable, "-S", str(SERVER), str(self.port), mode, str(self.folder)]
        self.serve = ("--serve", shlex.join(self.command))

    def account(self):
        path = self.folder / "account"
        return [int(line) for line in path.read_text().split()] if path.exists() else []

    def alive(self):
        pids = [path.name for path in (self.folder / "pids").iterdir()]
        assert pids
        return [pid for pid in pids if os.path.exists(f"/proc/{pid}")]


def assert_charged_its_account(cost, server):
    lines = server.account()
    assert cost["cpu_usec"] == pytest.approx(sum(lines), rel=0.05)
    assert cost["cpu_per_req_us"] == pytest.approx(sum(lines) / len(lines), rel=0.05)


@pytest.mark.threaded
@pytest.mark.parametrize("mode", ["workers", "daemon"])
def test_forked_workers_are_charged_their_own_account(tmp_path, mode):
    server = Costly(tmp_path, mode)
    cost = run("-n75", "-c2", *server.serve, server.rested_url)["server"]
    assert_charged_its_account(cost, server)
    assert cost["reason"] is None
    assert "process CPU clocks of 3 processes" in cost["source"]
    assert not server.alive()


def test_a_running_process_is_charged_for_the_window_alone(tmp_path, spawn):
    server = Costly(tmp_path, "workers")
    process = spawn(*server.command)
    wait_for_port(server.port)
    cost = run("-c1", "-n60", "--warmup=1s", "--server-pid", process.pid, server.url)["server"]
    # The warm-up's last request may reach into the window.
    assert 0 < cost["cpu_usec"] < sum(server.account()[-61:]) * 1.05
    assert process.running


@pytest.mark.parametrize("mode, source", [("waited", "ticks of waited-for"), ("orphans", "rusage")])
def test_children_that_end_in_the_window_count(tmp_path, mode, source):
    server = Costly(tmp_path, mode)
    cost = run("-n12", "-c1", *server.serve, server.rested_url)["server"]
    # Forks and exits are in no process's own account, and the last child may not have ended.
    assert 0.8 < cost["cpu_usec"] / sum(server.account()) < 1.8
    assert source in cost["source"]


def test_a_server_that_drops_its_children_is_not_called_cheap(tmp_path):
    server = Costly(tmp_path, "unwaited")
    result = run("-n14", "-c1", *server.serve, server.url)
    assert any("ignores SIGCHLD" in note for note in result["verdict"]["notes"])
    assert result["server"]["cpu_usec"] is None
    assert "did not wait" in result["server"]["reason"]


def test_the_peak_of_memory_is_seen(tmp_path):
    server = Costly(tmp_path, "grows")
    cost = run("-n20", "-R20", "-c1", "-T30s", *server.serve, server.url)["server"]
    assert 64 << 20 < cost["peak_memory_bytes"] < 128 << 20
    assert "PSS" in cost["source"]


def test_a_process_that_did_not_serve_has_no_cost(mock, spawn):
    idle = spawn("sleep", 60)
    wait_until(lambda: "(sleep) S" in pathlib.Path(f"/proc/{idle.pid}/stat").read_text())
    cost = run("-R50", "-d0.5s", "--server-pid", idle.pid, mock(answer()).url)["server"]
    assert cost["cpu_usec"] is cost["cpu_per_req_us"] is cost["peak_memory_bytes"] is None
    assert "something else served" in cost["reason"]


def test_tactus_is_not_charged_to_a_server_that_is_its_parent(mock):
    before = time.process_time()
    result = run("-R200", "-d0.5s", "--server-pid", os.getpid(), mock(answer()).url)
    assert 0 < result["server"]["cpu_usec"] < (time.process_time() - before) * 1e6


def test_what_cannot_be_measured_is_refused(tmp_path):
    url = f"http://127.0.0.1:{free_port()}/"
    assert "no process" in tactus("--server-pid", 2 ** 22, url, code=2).stderr
    assert "cgroup v2" in tactus("--server-cgroup", tmp_path, url, code=2).stderr
    assert "9999" in tactus("--serve=true", "--server-cpus=9999", url, code=2).stderr
    assert "list of CPUs" in tactus("--serve=true", "--cpus=1-", url, code=2).stderr


def test_a_cgroup_is_read_from_its_files(tmp_path, mock):
    def count(microseconds):
        (tmp_path / "next").write_text(f"usage_usec {microseconds}\nuser_usec 1\n")
        (tmp_path / "next").replace(tmp_path / "cpu.stat")

    def advance():
        while not stop.wait(0.005):
            count(int(time.monotonic() * 500_000))

    begun = time.monotonic()
    count(int(begun * 500_000))
    (tmp_path / "memory.current").write_text("123456\n")
    stop = threading.Event()
    thread = threading.Thread(target=advance)
    thread.start()
    try:
        cost = run("-R20", "-d1s", "--server-cgroup", tmp_path, mock(answer()).url)["server"]
    finally:
        stop.set()
        thread.join()
    assert 0 < cost["cpu_usec"] < (time.monotonic() - begun) * 500_000
    assert cost["peak_memory_bytes"] == 123456
    assert cost["source"] == "cpu: cgroup v2 cpu.stat; memory: memory.current, sampled"


@pytest.fixture
def cgroup():
    mounts = [line.split() for line in pathlib.Path("/proc/mounts").read_text().splitlines()]
    own = pathlib.Path("/proc/self/cgroup").read_text().partition("0::/")[2].strip()
    try:
        root = next(words[1] for words in mounts if words[2] == "cgroup2")
        folder = pathlib.Path(root, own, f"tactus-test-{os.getpid()}")
        folder.mkdir()
    except (StopIteration, OSError):
        pytest.skip("no writable cgroup v2")
    yield folder
    folder.rmdir()


def test_a_real_cgroup_is_charged_its_account(tmp_path, cgroup):
    server = Costly(tmp_path, "workers")
    enter = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', f"{cgroup}/cgroup.procs", *server.command]
    cost = run("-n75", "-c2", "--serve", shlex.join(enter), "--server-cgroup", cgroup,
               server.rested_url)["server"]
    assert "cpu.stat" in cost["source"]
    if not (cgroup / "memory.current").exists():
        assert cost["peak_memory_bytes"] is None and "no memory controller" in cost["reason"]
    else:
        assert cost["reason"] is None
    assert_charged_its_account(cost, server)


def test_tactus_is_not_charged_to_a_cgroup_that_it_shares(tmp_path, cgroup):
    server = Costly(tmp_path, "workers")
    enter = ("sh", "-c", 'echo $$ >"$0" && exec "$@"', f"{cgroup}/cgroup.procs")
    cost = run("-n75", "-c2", *server.serve, "--server-cgroup", cgroup, server.rested_url,
               prefix=enter)["server"]
    assert "less tactus itself" in cost["source"] and cost["peak_memory_bytes"] is None
    assert_charged_its_account(cost, server)


def test_a_flood_of_output_does_not_block_the_server(tmp_path):
    server = Costly(tmp_path, "loud")
    done = tactus("--json", "-n30", "-c1", "-T30s", *server.serve, server.url)
    assert parse_result(done.stdout)["ledger"]["ok"] == 30
    assert "xxx" not in done.stderr


@pytest.mark.parametrize("mode, signals, code", [
    ("daemon", [signal.SIGINT], 130),
    ("stubborn", [signal.SIGTERM], 143),
    ("stubborn", [signal.SIGINT, signal.SIGTERM], 143),
    ("daemon", [signal.SIGKILL], -9),
])
def test_a_signal_leaves_nothing_running(tmp_path, mode, signals, code):
    server = Costly(tmp_path, mode)
    with start("-R10", "-c1", "-d60s", *server.serve, server.url) as process:
        wait_until(server.account, "a request")
        for number in signals:
            os.killpg(process.pid, number)
        assert process.wait().code in (code, 130 if len(signals) > 1 else code)
        if code < 0:
            wait_until(lambda: not server.alive(), "the server to end")
        assert not server.alive()


def test_a_taken_port_is_refused_before_the_server_starts(tmp_path):
    server = Costly(tmp_path, "workers")
    with socket.create_server(("127.0.0.1", server.port)):
        done = tactus(*server.serve, server.url, code=1)
    assert f"{server.port} is already in use" in done.stderr
    assert not (server.folder / "pids").exists()


@pytest.mark.parametrize("command, words", [
    ("no-such-program", ["cannot run no-such-program: No such file"]),
    ("sh -c 'echo bad config; exit 7'", ["| bad config", "status 7 before it listened"]),
    ("echo '$HOME;'", ["| $HOME;", "status 0 before it listened"]),
])
def test_a_server_that_does_not_start_is_explained(command, words):
    done = tactus("--serve", command, f"http://127.0.0.1:{free_port()}/", code=1)
    assert all(word in done.stderr for word in words) and not done.stdout


def test_a_server_that_never_listens_is_given_up():
    done = tactus("--serve=sleep 60", "--server-timeout=0.2s", f"http://127.0.0.1:{free_port()}/",
                  code=1)
    assert "did not listen" in done.stderr


def test_the_server_starts_clean_on_its_own_cpus():
    first = min(os.sched_getaffinity(0))
    command = "grep -hE 'Sig(Blk|Ign)|Cpus_allowed_list|open files' /proc/self/status " \
              "/proc/self/limits"
    done = tactus("--serve", command, "--server-cpus", first, f"http://127.0.0.1:{free_port()}/",
                  code=1, prefix=("prlimit", "--nofile=256:2048", "nohup"))
    said = " ".join(done.stderr.replace("\\t", " ").split())
    assert f"SigBlk: {0:016} |" in said and f"| Cpus_allowed_list: {first} " in said
    # glibc keeps signals 32 and 33 to itself: its posix_spawn ignores them, and refuses a reset.
    assert int(said.split("SigIgn: ")[1].split()[0], 16) & ~(0b11 << 31) == 0
    assert "open files 2048 2048" in said
