"""Starting, watching and ending the programs that are measured."""

import contextlib
import fcntl
import os
import platform
import pty
import re
import resource
import select
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import termios
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(os.environ.get("TACTUS", Path(__file__).parents[1] / "build/tactus")).resolve().parent
TACTUS = BUILD / "tactus"
Command = Sequence[object]


class Unavailable(Exception):
    """Why there is no figure: a program is missing, or it failed."""


def find(program: object) -> str:
    path = shutil.which(str(program), path=os.environ["PATH"] + ":/usr/sbin")
    if path is None:
        raise Unavailable(f"{program} is not installed")
    return path


def raise_descriptor_limit() -> int:
    """Children inherit it. Returns the new limit."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    return hard


def _cpu_fact(key: str) -> str:
    match = re.search(rf"^{key}\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return match[1] if match else ""


def has_avx512() -> bool:
    return "avx512f" in _cpu_fact("flags").split()


def describe_machine() -> str:
    """A virtual machine may give no more of a name than "AMD EPYC", so the model's numbers too."""
    cpu = platform.machine()
    if name := _cpu_fact("model name"):
        cpu = (f"{name} (family {_cpu_fact('cpu family')}, model {_cpu_fact('model')}, "
               f"{'with' if has_avx512() else 'without'} AVX-512)")
    return f"{cpu}, Linux {platform.release()}"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def make_certificate(folder: Path) -> tuple[Path, Path]:
    cert, key = folder / "cert.pem", folder / "key.pem"
    subprocess.run(
        [find("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-nodes", "-subj", "/CN=localhost", "-out", cert, "-keyout", key],
        check=True, capture_output=True)
    return cert, key


@dataclass
class Ended:
    stdout: str
    cpu_s: float  # user and system, from rusage
    rss_bytes: list[int]  # ten readings a second, if asked for


class Child:
    """A running program, on one CPU if given. `terminal` gives it one as its standard streams."""

    def __init__(self, command: Command, cpu: int | None = None, terminal: bool = False) -> None:
        words = [find(command[0]), *map(str, command[1:])]
        self.name = Path(words[0]).name
        self._stdout, self._stderr = tempfile.TemporaryFile("w+"), tempfile.TemporaryFile("w+")
        screen = _open_terminal() if terminal else None
        self._popen = subprocess.Popen(
            words if cpu is None else ["taskset", "-c", str(cpu), *words],
            stdin=screen or subprocess.DEVNULL, stdout=screen or self._stdout,
            stderr=screen or self._stderr, process_group=0,
            env={**os.environ, "TERM": "xterm-256color"})
        if screen:
            os.close(screen)
        self.pid = self._popen.pid
        self._exit = os.pidfd_open(self.pid)

    def ends_within(self, seconds: float) -> bool:
        poll = select.poll()
        poll.register(self._exit, select.POLLIN)
        return bool(poll.poll(seconds * 1000))

    def await_port(self, host: str, port: int, on_udp: bool = False) -> None:
        for _ in range(1000):
            if self.ends_within(0.01):
                break
            if on_udp:
                tables = Path(f"/proc/{self.pid}/net").glob("udp*")
                if any(f":{port:04X} " in table.read_text() for table in tables):
                    return
                continue
            with socket.socket() as probe:
                probe.settimeout(0.05)
                if probe.connect_ex((host, port)) == 0:
                    return
        raise self.failure("did not listen")

    def memory_bytes(self, key: str = "VmRSS") -> int:
        """0 once it has ended. rusage cannot give this: its peak includes ours, from the fork."""
        match = re.search(key + r":\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text())
        return int(match[1]) * 1024 if match else 0

    def cpu_s(self) -> float:
        """So far, and in its live threads."""
        tasks = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def wait(self, seconds: float, watch_memory: bool = False) -> Ended:
        rss_bytes, deadline = [], time.monotonic() + seconds
        while not self.ends_within(0.1 if watch_memory else seconds):
            if time.monotonic() >= deadline:
                raise Unavailable(f"{self.name} did not end")
            rss_bytes.append(self.memory_bytes())
        _, status, usage = os.wait4(self.pid, 0)
        self._popen.returncode = os.waitstatus_to_exitcode(status)
        if self._popen.returncode:
            raise self.failure(f"gave exit {self._popen.returncode}")
        self._stdout.seek(0)
        return Ended(self._stdout.read(), usage.ru_utime + usage.ru_stime, rss_bytes)

    def failure(self, what: str) -> Unavailable:
        self._stderr.seek(0)
        last_words = self._stderr.read().strip().splitlines()[-1:]
        return Unavailable(": ".join([f"{self.name} {what}", *last_words]))

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._popen.wait()
        os.close(self._exit)
        self._stdout.close()
        self._stderr.close()


def _open_terminal() -> int:
    """The program's end of an 80x24 terminal that reads everything and shows nothing."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))

    def drain() -> None:
        with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as screen:
            while screen.read(1 << 16):
                pass

    threading.Thread(target=drain, daemon=True).start()
    return theirs


@contextlib.contextmanager
def listening(command: Command, port: int, cpu: int | None = None,
              host: str = "127.0.0.1") -> Iterator[Child]:
    """Runs a server, from when its port accepts until the block ends."""
    with Child(command, cpu) as server:
        server.await_port(host, port)
        yield server
