"""What the verdict makes of the real kernel's evidence. The rest is in tests/unit."""

import pathlib
import signal
import time

import pytest
from harness import causes, free_port, parse_result, response, run, start, wait_until


@pytest.mark.parametrize("pace", ["-R50", "--closed"])
def test_nobody_there_is_named_during_a_warm_up(pace):
    result = run(pace, "-d1s", "--warmup", "1s", "--disable-keepalive",
                 f"http://127.0.0.1:{free_port()}", code=1)
    assert set(causes(result)) == {"refused"}
    assert result["verdict"]["limit"] == "errors"


def is_stopped(process):
    threads = pathlib.Path(f"/proc/{process.pid}/task").iterdir()
    return all("State:\tT" in (thread / "status").read_text() for thread in threads)


@pytest.mark.parametrize("kind", ["tcp", "unix", "until-close"])
def test_an_answer_that_waits_for_a_stopped_generator(mock, tmp_path_factory, kind):
    """TCP stamps its arrival. A Unix socket and a close have no stamp, and the result says so."""
    path = tmp_path_factory.mktemp("unix") / "socket" if kind == "unix" else None
    server, begun = mock(lambda *_: None, unix=path), time.monotonic()
    where = ("--unix-socket", path) if path else ()
    with start("--format", "json", "-c1", "-R0.5", "-n1", *where, server.url) as process:
        connection = wait_until(lambda: server.requests)[0].connection
        time.sleep(0.05)
        process.signal(signal.SIGSTOP)
        wait_until(lambda: is_stopped(process))
        if kind == "until-close":
            connection.send(b"HTTP/1.1 200 OK\r\n\r\nok")
            server.stop()
        else:
            connection.send(response())
        answered_s = time.monotonic() - begun
        time.sleep(answered_s + 0.3)
        process.signal(signal.SIGCONT)
        result = parse_result(process.wait().stdout)
    verdict = result["verdict"]
    said = " ".join([verdict["message"], *verdict["notes"]])
    assert result["ledger"]["ok"] == 1 and "The generator was held up" in said
    if kind == "tcp":
        assert result["latency_us"]["max"] < answered_s * 1e6
    else:
        assert "no receive stamp" in said
