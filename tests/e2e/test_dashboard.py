"""The dashboard, on a pseudo-terminal and in tmux."""

import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios

import pytest

from harness import TACTUS, answer, parse_result, response, start, wait_until

ENTER, LEAVE = "\x1b[?1049h", "\x1b[?1049l"


class Terminal:
    """Runs tactus with a pseudo-terminal of its own for standard output and error."""

    def __init__(self, cleanup, *args, env=None):
        self.master, self.slave = os.openpty()
        cleanup.callback(os.close, self.master)
        cleanup.callback(os.close, self.slave)
        self.resize(80, 24)
        self.modes = termios.tcgetattr(self.slave)
        self.bytes = b""
        self.process = cleanup.enter_context(start(
            *args, env={"TERM": "xterm", "NO_COLOR": "", **(env or {})},
            stdout=self.slave, stderr=self.slave,
            preexec_fn=lambda: fcntl.ioctl(2, termios.TIOCSCTTY, 0)))

    def resize(self, columns, rows):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.bytes += os.read(self.master, 1 << 16)
        return self.bytes.decode(errors="replace")

    def expect(self, text):
        wait_until(lambda: text in self.read(), repr(text))

    def finish(self, code):
        """Checks that the terminal is as it was, and returns what followed the dashboard."""
        wait_until(lambda: self.read() is not None and not self.process.running, "the end")
        text = self.read()
        assert self.process.wait().code == code, text[-2000:]
        assert text.rfind(LEAVE) >= text.rfind(ENTER)
        assert text.rfind("\x1b[?25h") >= text.rfind("\x1b[?25l")
        assert termios.tcgetattr(self.slave) == self.modes
        return text.rpartition(LEAVE)[2]


@pytest.fixture
def terminal(cleanup, mock):
    def run(*args, handler=answer(), **options):
        return Terminal(cleanup, "-R20", "-c2", "--interval", "100ms", *args, mock(handler).url,
                        **options)
    return run


@pytest.mark.threaded
def test_it_is_the_default_and_leaves_the_report(terminal):
    screen = terminal("-d1s")
    assert "p99" in screen.finish(0)
    assert screen.read().count(ENTER) == 1
    assert "\x1b[0;36m" in screen.read()


@pytest.mark.parametrize("number, code", [
    (signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGUSR1, -signal.SIGUSR1)])
def test_a_signal_restores_the_terminal(terminal, number, code):
    screen = terminal("-d60s")
    screen.expect("status 200")
    screen.process.signal(number)
    screen.finish(code)


def test_a_second_signal_restores_it_too(terminal):
    screen = terminal("-d60s", "-T60s", handler=lambda connection, _: connection.drain())
    screen.expect("req/s")

    def insist():
        screen.process.signal(signal.SIGINT)
        return screen.read() and not screen.process.running
    wait_until(insist, "the exit")
    screen.finish(130)


def test_no_color_keeps_the_dashboard_and_drops_every_colour(terminal):
    screen = terminal("-d60s", env={"NO_COLOR": "1"})
    screen.expect("status 200")
    screen.process.signal(signal.SIGINT)
    screen.finish(130)
    assert set(re.findall(r"\x1b\[([\d;]*)m", screen.read())) <= {"0"}


@pytest.mark.parametrize("args, env", [(["--plain"], {}), ([], {"TERM": "dumb"})])
def test_lines_instead(terminal, args, env):
    screen = terminal("-d500ms", *args, env=env)
    assert len(re.findall(r" of 20 req/s  p50 ", screen.finish(0))) == 5
    assert ENTER not in screen.read()


@pytest.mark.parametrize("freeze", ["full", "ctrl-s"])
def test_a_frozen_terminal_holds_up_nothing(terminal, tmp_path, freeze):
    rows, saved = tmp_path / "rows", tmp_path / "result.json"
    screen = terminal("-d2s", "--timeseries", rows, "--format", "json", "-o", saved)
    screen.expect(ENTER)
    if freeze == "full":
        screen.resize(500, 200)
    else:
        os.write(screen.master, b"\x13")
    screen.process.wait(30)
    screen.finish(0)
    assert parse_result(saved.read_text())["ledger"]["scheduled"] == 40
    assert len(rows.read_text().splitlines()) == 20


def test_in_tmux_it_follows_a_resize_and_ctrl_z(mock, tmp_path_factory, cleanup):
    socket = tmp_path_factory.mktemp("tmux") / "socket"

    def tmux(*words):
        return subprocess.run(["tmux", "-u", "-f", "/dev/null", "-S", socket, *words], check=True,
                              capture_output=True, encoding="utf-8").stdout

    def shows(*parts, width):
        def rows():
            text = tmux("capture-pane", "-p")
            boxed = {len(row) for row in text.splitlines() if row[:1] in tuple("╭│╰")}
            return all(part in text for part in parts) and boxed == ({width} if width else set())
        wait_until(rows, f"{parts} at width {width}")

    tmux("new-session", "-d", "-x", "80", "-y", "24", "HISTFILE= bash --norc")
    cleanup.callback(tmux, "kill-server")
    url = mock(answer(response(status=503))).url
    tmux("send-keys", f"'{TACTUS}' -R20 -c2 -d60s --interval 200ms {url}", "Enter")
    shows("Rate", "Spectrum", "status 503", "unexpected status", "Ctrl-C stops", width=80)
    tmux("resize-window", "-x", "130", "-y", "40")
    shows("Distribution", "Ctrl-C stops", width=130)
    tmux("send-keys", "C-z")
    shows("Stopped", width=None)
    tmux("send-keys", "fg", "Enter")
    shows("Distribution", "running", width=130)
    tmux("send-keys", "C-c")
    shows("Stopped", "p99", width=None)
