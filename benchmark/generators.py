"""One description of a load, and how each generator is told it and says what it found."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from .processes import BUILD, Command, Unavailable

# More than one core can send: a paced generator then goes as fast as it can.
OVERLOAD_RATE = 2_000_000
GCANNON_WARM_UP_S = 0.1  # it always sends for this long before it begins to count


@dataclass(frozen=True)
class Load:
    connections: int
    rate: int = 0  # 0 is closed loop
    depth: int = 1  # pipelined requests, or streams
    protocol: Literal["http1", "http2", "http3", "websocket"] = "http1"
    body: Path | None = None
    headers: tuple[str, ...] = ()  # for tactus and h2load
    script: str = ""  # Lua, or JavaScript for k6
    keep_alive: bool = True
    seconds: int = 0  # 0 is the length that the user chose
    watch_memory: bool = False
    requests_per_s: int = 0  # how much to ask of a generator that takes a count in place of a time
    # For tactus alone:
    query: str = ""  # added to the URL
    options: tuple[object, ...] = ()
    terminal: bool = False


@dataclass(frozen=True)
class Job:
    load: Load
    url: str
    seconds: int
    cpu: int
    folder: Path
    tactus: Path

    @property
    def output(self) -> Path:
        return self.folder / "result.json"


@dataclass
class Sample:
    """One run. What a generator does not say is NaN."""
    requests: int
    rate: float
    errors: int = 0
    p50_us: float = math.nan
    rate_ratio: float = math.nan
    lag_p99_us: float = math.nan
    held: bool = False  # by tactus's verdict
    dropped_lines: float = math.nan  # of tactus's --log
    cpu_s: float = math.nan
    unreported_s: float = 0  # of load before the run's window, which its CPU time includes
    rss_bytes: list[int] = field(default_factory=list)
    server_cpu_s: float = math.nan
    server_peak_bytes: float = math.nan


@dataclass(frozen=True)
class Generator:
    command: Callable[[Job], Command]
    parse: Callable[[Job, str], Sample]


def _when(condition: object, *words: object) -> Command:
    return words if condition else ()


def _basics(job: Job) -> Command:
    return ["-t", 1, "-c", job.load.connections, "-d", f"{job.seconds}s"]


def _headers(job: Job) -> Command:
    return [word for header in job.load.headers for word in ("-H", header)]


def _script(job: Job, text: str) -> Command:
    path = job.folder / "script.lua"
    path.write_text(text)
    return _when(text, "-s", path)


def _number(pattern: str, text: str) -> float:
    match = re.search(pattern, text)
    if match is None:
        raise Unavailable(f"no {pattern} in its output")
    return float(match[1])


def _tactus(job: Job) -> Command:
    load, has_streams = job.load, job.load.protocol in ("http2", "http3")
    return [
        job.tactus, *_basics(job), "--cpus", job.cpu, "--format", "json", "-o", job.output,
        *_when(job.url.startswith("https"), "-k"), *_when(load.rate, "-R", load.rate),
        *_when(has_streams, f"--{load.protocol}"),
        *_when(load.protocol == "websocket", "--ws", "--ws-msg", "hello"),
        *_when(load.depth > 1, "--streams" if has_streams else "--pipeline", load.depth),
        *_when(load.body, "-b", f"@{load.body}"), *_headers(job), *_script(job, load.script),
        *_when(not load.keep_alive, "--disable-keepalive"), *load.options, job.url + load.query]


def _from_result(result: Any) -> Sample:
    return Sample(result["requests"], result["achieved_rate"],
                  errors=sum(result.get("errors", {}).values()),
                  p50_us=result.get("latency_us", {}).get("p50", math.nan),
                  rate_ratio=result.get("rate_ratio", math.nan))


def _parse_tactus(job: Job, _: str) -> Sample:
    result = json.loads(job.output.read_text())
    sample = _from_result(result)
    sample.lag_p99_us, sample.held = result["lag_us"]["p99"], result["verdict"]["valid"]
    if result.get("log"):
        sample.dropped_lines = result["log"]["dropped"]
    return sample


def _zrk(job: Job) -> Command:
    body = job.load.body
    return ["zrk", *_basics(job), "-R", job.load.rate or OVERLOAD_RATE, "-k", "--plain", "--format",
            "json", "-o", job.output, *_when(body, "-m", "POST", "-b", f"@{body}"), job.url]


def _wrk_arguments(job: Job) -> Command:
    load = job.load
    post = f'wrk.method = "POST"\nwrk.body = io.open("{load.body}"):read("*a")\n'
    return [*_basics(job), "--latency", *_script(job, post if load.body else load.script),
            *_when(not load.keep_alive, "-H", "Connection: close"), job.url]


def _parse_wrk(job: Job, text: str) -> Sample:
    sample = Sample(int(_number(r"(\d+) requests in", text)),
                    _number(r"Requests/sec: *(\S+)", text))
    if median := re.search(r"50(?:\.000)?% +([\d.]+)(us|ms|s)", text):
        sample.p50_us = float(median[1]) * {"us": 1, "ms": 1e3, "s": 1e6}[median[2]]
    for counts in re.findall(r"(?:Socket errors|3xx responses):(.*)", text):
        sample.errors += sum(map(int, re.findall(r"\d+", counts)))
    if job.load.rate:
        sample.rate_ratio = sample.rate / job.load.rate
    return sample


def _gcannon(job: Job) -> Command:
    return ["gcannon", job.url, *_basics(job), "-p", job.load.depth, "--json",
            *_when(job.load.protocol == "websocket", "--ws")]


def _parse_gcannon(_: Job, text: str) -> Sample:
    result = json.loads(text)
    return Sample(result["responses"], result["rps"], errors=sum(result["errors"].values()),
                  unreported_s=GCANNON_WARM_UP_S)


def _h2load(job: Job) -> Command:
    load = job.load
    return ["h2load", "-t1", "-c", load.connections, "-D", job.seconds, "-m", load.depth,
            *_when(load.protocol == "http1", "--h1"),
            *_when(load.protocol == "http3", "--alpn-list=h3"),
            *_when(load.rate, "--rps", load.rate / load.connections),
            *_when(load.body, "-d", load.body), *_headers(job), job.url]


def _parse_h2load(_: Job, text: str) -> Sample:
    return Sample(int(_number(r"(\d+) succeeded", text)), _number(r"([\d.]+) req/s", text),
                  errors=int(_number(r"(\d+) failed", text)))


def _k6(job: Job) -> Command:
    script = job.folder / "script.js"
    script.write_text(job.load.script)
    return ["k6", "run", "--quiet", "--no-usage-report", "--vus", job.load.connections,
            "--duration", f"{job.seconds}s", "--env", f"URL={job.url}", "--summary-export",
            job.output, script]


def _parse_k6(job: Job, _: str) -> Sample:
    metrics = json.loads(job.output.read_text())["metrics"]
    return Sample(metrics["http_reqs"]["count"], metrics["http_reqs"]["rate"],
                  errors=metrics["http_req_failed"]["passes"])


def _parse_k6_checks(job: Job, _: str) -> Sample:
    """k6 does not count gRPC calls, so the script checks each one once."""
    metrics = json.loads(job.output.read_text())["metrics"]
    checks = metrics.get("checks", {"passes": 0, "fails": 0})
    count = checks["passes"] + checks["fails"]
    return Sample(count, count / job.seconds, errors=checks["fails"])


def _gtlsclient(job: Job) -> Command:
    """ngtcp2's client has one connection, as many streams as the server allows, and no duration."""
    url = urlsplit(job.url)
    return ["gtlsclient", "-q", "-n", job.load.requests_per_s * job.seconds,
            "--exit-on-all-streams-close", url.hostname, url.port, job.url]


def _floor(job: Job) -> Command:
    return [BUILD / "floor_client", urlsplit(job.url).port, job.load.connections, job.load.rate,
            job.seconds]


def _packet_floor(job: Job) -> Command:
    return [BUILD / "packet_floor", urlsplit(job.url).port, job.load.connections, job.seconds]


def _parse_floor(_: Job, text: str) -> Sample:
    return _from_result(json.loads(text))


GENERATORS = {
    "tactus": Generator(_tactus, _parse_tactus),
    "xdp": Generator(lambda job: [*_tactus(job), "--engine", "xdp"], _parse_tactus),
    "floor": Generator(_floor, _parse_floor),
    "packet floor": Generator(_packet_floor, _parse_floor),
    "wrk": Generator(lambda job: ["wrk", *_wrk_arguments(job)], _parse_wrk),
    "wrk2": Generator(
        lambda job: ["wrk2", "-R", job.load.rate or OVERLOAD_RATE, *_wrk_arguments(job)],
        _parse_wrk),
    "zrk": Generator(_zrk, lambda job, _: _from_result(json.loads(job.output.read_text()))),
    "gcannon": Generator(_gcannon, _parse_gcannon),
    "h2load": Generator(_h2load, _parse_h2load),
    "k6": Generator(_k6, _parse_k6),
    "k6 checks": Generator(_k6, _parse_k6_checks),
    "gtlsclient": Generator(_gtlsclient, lambda job, _: Sample(
        job.load.requests_per_s * job.seconds, rate=0)),
}
