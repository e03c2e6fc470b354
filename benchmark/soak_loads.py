"""What the soak sends, and what must add up in each kind of result."""

import json
import re
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import quic_servers, servers
from .processes import Command

RATE = 100
STREAM_RATE = 10  # a stream has about ten events, and each passes through the relay
TOKENS = 8

Checks = dict[str, bool]


@dataclass(frozen=True)
class Ended:
    result: Any
    folder: Path
    metrics: str  # the last scrape


@dataclass(frozen=True)
class Load:
    server: servers.Server
    options: Callable[[Path, int], Command]  # for a folder of its own, and the seconds
    checks: Callable[[Ended], Checks] = lambda _: {}
    rate: int = RATE  # the mean, of requests or of journeys
    scraped: bool = False


def adds_up(counts: Any, parts: tuple[str, ...] = (
        "ok", "bad_response", "failed", "shed", "unsent")) -> bool:
    return bool(sum(counts[part] for part in parts) == counts["scheduled"])


def _parts_add_up(result: Any, key: str) -> bool:
    return all(sum(part["ledger"][outcome] for part in result[key]) == count
               for outcome, count in result["ledger"].items())


def _paced(*options: object, rate: int = RATE) -> Callable[[Path, int], Command]:
    return lambda _, seconds: ["-R", rate, "-d", seconds, *options]


ECHO = ("--body-random", 2000, "--expect-echo")
ECHOING = servers.reference("http", "/echo")

JOURNEY = """\
### log-in
# @capture token json $.token
POST /login

### order
# @think 100ms..500ms
# @repeat 2
GET /orders?token={{token}}
"""


def _journey(folder: Path, seconds: int) -> Command:
    (folder / "journey.http").write_text(JOURNEY)
    return ["-R", RATE // 4, "-d", seconds, "-k", "--journey", folder / "journey.http"]


def _journey_checks(ended: Ended) -> Checks:
    result = ended.result
    journeys, ledger = result["journeys"], result["ledger"]
    log_ins, orders = (entry["ledger"] for entry in result["entries"])
    return {
        "the journeys": adds_up(journeys, ("completed", "failed", "unfinished"))
        and journeys["failed"] == ledger["scheduled"] - ledger["ok"],
        "the steps": _parts_add_up(result, "entries")
        and log_ins["scheduled"] == journeys["scheduled"]
        and 2 * journeys["completed"] <= orders["ok"] <= 2 * log_ins["ok"],
        "the redirects":
            log_ins["ok"] <= result["connections"]["redirects"] <= log_ins["scheduled"],
    }


def _stages(_: Path, seconds: int) -> Command:
    """Each stage has histograms of its own, so all have begun before memory must be flat."""
    low, high, tenth_ms = RATE // 2, RATE * 3 // 2, seconds * 100
    return ["--stages", f"{tenth_ms}ms@{low},{tenth_ms}ms@{low}:{high},{tenth_ms}ms@{high},"
            f"{7 * tenth_ms}ms@{RATE}", *ECHO]


def _replay(folder: Path, seconds: int) -> Command:
    with open(folder / "access.log", "w") as log:
        for n in range(RATE * seconds):
            stamp = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(1e9 + n // RATE))
            path = f"/baseline11?a={n}&b={7 - n}" if n % 2 else f"/bytes/{n % 5000}"
            log.write(f'127.0.0.1 - - [{stamp}] "GET {path} HTTP/1.1" 200 1\n')
    return ["--replay", folder / "access.log"]


def _replay_checks(ended: Ended) -> Checks:
    result = ended.result
    return {"the lines": result["replay"]["requests"] == result["ledger"]["scheduled"],
            "the routes": _parts_add_up(result, "entries")}


def _held_checks(ended: Ended) -> Checks:
    stream, ledger = ended.result["stream"], ended.result["ledger"]
    return {"the streams": ledger["ok"] == stream["held"] <= stream["streams"] <= stream["events"]}


def _llm_checks(ended: Ended) -> Checks:
    llm, ok = ended.result["llm"], ended.result["ledger"]["ok"]
    return {"the tokens": (llm["answers"], llm["output_tokens"]) == (ok, ok * TOKENS)}


PROTO = """\
syntax = "proto3";
message Note { string text = 1; int64 id = 2; }
service Mirror { rpc Chat(stream Note) returns (stream Note); rpc Say(Note) returns (Note); }
"""
CALLS = """\
### unary
# @expect json $.text == "one"
GRPC /Mirror/Say

{"text": "one", "id": {SEQ:1}}

### streaming
# @expect json $[1].text == "two"
GRPC /Mirror/Chat

[{"text": "one", "id": {SEQ:1}}, {"text": "two"}]
"""


def _grpc(folder: Path, seconds: int) -> Command:
    (folder / "mirror.proto").write_text(PROTO)
    (folder / "calls.http").write_text(CALLS)
    return ["-R", RATE, "-d", seconds, "-k", "--http2", "--streams", 4,
            "--proto", folder / "mirror.proto", "--mix", folder / "calls.http"]


def _grpc_checks(ended: Ended) -> Checks:
    result = ended.result
    return {"the statuses": result["grpc_statuses"] == {"OK": result["ledger"]["ok"]},
            "the methods": _parts_add_up(result, "entries")}


def _evidence(folder: Path, seconds: int) -> Command:
    return ["-R", RATE, "-d", seconds, *ECHO, "--trace", "--log", folder / "log",
            "--save-failures", folder / "failures"]


def _evidence_checks(ended: Ended) -> Checks:
    result = ended.result
    outcomes = Counter(result["ledger"])
    scheduled = outcomes.pop("scheduled")
    lines = [json.loads(line) for line in (ended.folder / "log").read_text().splitlines()]
    ids = [line["trace_id"] for line in lines if line["service_us"] is not None]
    saved = "".join(path.read_text() for path in (ended.folder / "failures").iterdir())
    scraped = re.findall(r'^tactus_requests_total\{outcome="(\w+)"\} (\d+)$', ended.metrics, re.M)
    return {
        "the log": Counter(line["outcome"] for line in lines) == outcomes
        and result["log"] == {"lines": scheduled, "dropped": 0},
        "the trace ids": None not in ids and len(set(ids)) == len(ids),
        "the slowest": [each["latency_us"] for each in result["slowest"]]
        == sorted((line["latency_us"] for line in lines), reverse=True)[:10],
        "the saved failures": saved.count("  Outcome  ") == len(result["failures"]) > 0
        and all(each["trace_id"] in saved for each in result["failures"] if each["trace_id"]),
        "the metrics": Counter({outcome: int(count) for outcome, count in scraped}) == outcomes,
    }


LOADS = {
    "HTTP/1.1": Load(ECHOING, _paced(*ECHO)),
    "pipelined": Load(ECHOING, _paced(*ECHO, "--pipeline", 4)),
    "TLS": Load(servers.reference("https", "/echo"), _paced(*ECHO, "-k")),
    "HTTP/2": Load(servers.nginx_echo("http2"), _paced(*ECHO, "-k", "--http2", "--streams", 4)),
    "HTTP/3": Load(quic_servers.caddy("{http.request.body}"),
                   _paced(*ECHO, "-k", "--http3", "--streams", 4, "-T5s")),
    "WebSocket": Load(servers.reference("http", "/ws"), _paced(*ECHO, "--ws", "--ws-binary")),
    "journey": Load(servers.nginx_sessions(), _journey, _journey_checks, RATE // 4),
    "stages": Load(ECHOING, _stages,
                   lambda ended: {"the stages": _parts_add_up(ended.result, "stages")}),
    "replay": Load(servers.reference("http", ""), _replay, _replay_checks),
    "held streams": Load(servers.reference("http", "/events?gap=100ms"),
                         _paced("--hold", "1s", rate=STREAM_RATE), _held_checks, STREAM_RATE),
    "LLM": Load(servers.reference("http", "/v1/chat/completions?ttft=100ms&itl=20ms"),
                _paced("--llm", "mock", "--max-tokens", TOKENS, rate=STREAM_RATE),
                _llm_checks, STREAM_RATE),
    "gRPC": Load(servers.nginx_grpc_echo(), _grpc, _grpc_checks),
    "evidence": Load(ECHOING, _evidence, _evidence_checks, scraped=True),
}
