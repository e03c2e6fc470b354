"""The program under test: $TACTUS, or else build-asan/tactus."""

import json
import os
import pathlib

from .process import Process, wait_until

ROOT = pathlib.Path(__file__).resolve().parents[3]
TACTUS = os.path.abspath(os.environ.get("TACTUS", ROOT / "build-asan/tactus"))
OUTCOMES = ("ok", "bad_response", "failed", "shed", "unsent")


def start(*args, prefix=(), **options):
    """Starts tactus and returns the Process, for a `with` block.

    `prefix` is a command to run it under, such as ("prlimit", "--nofile=64").
    """
    return Process(*prefix, TACTUS, *args, **options)


def tactus(*args, code=0, timeout=60, **options):
    """Runs tactus to its end and returns a Finished. Takes the options of `start`.

    Its exit code must be `code`, or in it if that is a tuple. None allows any.
    """
    with start(*args, **options) as process:
        done = process.wait(timeout)
    allowed = code is None or done.code in (code if isinstance(code, tuple) else (code,))
    assert allowed, f"{args} gave exit {done.code}, not {code}\n{done.stderr}\n{done.stdout}"
    return done


def run(*args, **options):
    """Like `tactus`, with --format json; returns the result, whose ledger has been checked."""
    return parse_result(tactus("--format", "json", *args, **options).stdout)


def strict_json(text):
    """Parses JSON, and refuses NaN, Infinity and repeated keys."""
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    def unique(pairs):
        assert len(dict(pairs)) == len(pairs), f"a repeated key in {[key for key, _ in pairs]}"
        return dict(pairs)

    return json.loads(text, parse_constant=refuse, object_pairs_hook=unique)


def parse_result(text):
    """Parses a run's result and checks that every request has exactly one outcome."""
    result = strict_json(text)
    ledger = result["ledger"]
    assert sum(ledger[outcome] for outcome in OUTCOMES) == ledger["scheduled"], ledger
    assert ledger["ok"] + ledger["bad_response"] == result["requests"], (ledger, result["requests"])
    return result


def causes(result):
    """The causes of error that occurred, with their counts."""
    return {cause: count for cause, count in result["error_causes"].items() if count}


class Serve(Process):
    """`tactus serve` on free ports: `url` and `tls_url` (no final slash), `port`, `tls_port`.

    Leaving a `with` block stops it, and fails on a sanitizer report.
    """

    def __init__(self, *args, **options):
        super().__init__(TACTUS, "serve", "--port", 0, "--tls-port", 0, *args, **options)
        try:
            wait_until(lambda: self.stdout.count("\n") >= 2 or not self.running, "tactus serve")
            assert self.running, self.stderr
        except BaseException:
            super().__exit__()
            raise
        self.url, self.tls_url = (line.rstrip("/") for line in self.stdout.splitlines()[:2])
        self.port, self.tls_port = (int(url.rpartition(":")[2]) for url in (self.url, self.tls_url))

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            super().__exit__()
