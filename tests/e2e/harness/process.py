"""Child processes that always end, and ports for them."""

import contextlib
import dataclasses
import os
import random
import re
import socket
import subprocess
import tempfile
import time
from signal import SIGKILL, SIGTERM

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY|FATAL): \w+Sanitizer|: runtime error: ")

_port_claims = []


def free_port():
    """A port that nothing listens on, and that no parallel test or outgoing connection takes."""
    while True:
        port = random.SystemRandom().randrange(15000, 32000)  # below the ephemeral range
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0tactus-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
            continue
        _port_claims.append(claim)
        return port


def wait_until(condition, what="a condition", timeout=30):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.01)
    return value


def wait_for_port(port, host="127.0.0.1"):
    """Waits until the port accepts a connection."""
    def accepts():
        with contextlib.suppress(OSError), socket.create_connection((host, port), timeout=1):
            return True
    wait_until(accepts, f"port {port}")


@dataclasses.dataclass
class Finished:
    """A process that has ended. `code` is negative if a signal killed it."""
    code: int
    stdout: str
    stderr: str
    seconds: float


class Process:
    """Starts any command in a process group of its own, which leaving a `with` block kills.

    `env` adds to the environment, `input` (str or bytes) is its standard input, and other options
    go to Popen. `stdout` and `stderr` are what it has written so far.
    """

    def __init__(self, *command, env=None, input=b"", **options):
        self.command = [str(word) for word in command]
        self._files = {name: tempfile.TemporaryFile() for name in ("stdin", "stdout", "stderr")}
        self._files["stdin"].write(input.encode() if isinstance(input, str) else input)
        self._files["stdin"].seek(0)
        self._started = time.monotonic()
        self.popen = subprocess.Popen(
            self.command, env={**os.environ, **(env or {})}, start_new_session=True,
            **{**self._files, **options})
        self.pid = self.popen.pid

    def _written(self, name):
        fd = self._files[name].fileno()
        return os.pread(fd, os.fstat(fd).st_size, 0).decode(errors="replace")

    @property
    def stdout(self):
        return self._written("stdout")

    @property
    def stderr(self):
        return self._written("stderr")

    @property
    def running(self):
        return self.popen.poll() is None

    def signal(self, number):
        self.popen.send_signal(number)

    def wait(self, timeout=60):
        """Returns a Finished. Fails on a sanitizer report, or when the time is up."""
        try:
            code = self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise AssertionError(f"{self.command} ran past {timeout} s\n{self.stderr}") from None
        done = Finished(code, self.stdout, self.stderr, time.monotonic() - self._started)
        assert not SANITIZER_REPORT.search(done.stderr), f"{self.command}\n{done.stderr}"
        return done

    def stop(self, number=SIGTERM):
        """Signals it, then like wait."""
        self.signal(number)
        return self.wait(30)

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, SIGKILL)
        self.popen.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        for file in self._files.values():
            file.close()
