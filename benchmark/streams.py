"""The `streams` section: tactus and AIPerf against the mock model of `tactus serve`."""

import contextlib
import json
import os
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

from . import servers
from .generators import Load
from .processes import TACTUS, Child, Unavailable
from .rig import GRACE_S, Contender, Rig
from .servers import serving
from .table import Figure, Figures, Row, at_least, at_most

FEW, MANY = 100, 10_000


@dataclass(frozen=True)
class Ask:
    """A load on the mock model, and the model's timings."""
    tokens: int
    ttft_us: int
    itl_us: int
    seconds: int
    streams: int  # the most that are open
    rate: int = 0  # 0 is a closed loop


@dataclass(frozen=True)
class Answer:
    chunks: float
    ttft_p50_us: float
    itl_p50_us: float
    had_errors: bool
    cpu_s: float


def _tactus(rig: Rig, ask: Ask, url: str) -> Answer:
    load = ["-R", ask.rate, "--warmup", ask.seconds] if ask.rate else []
    with Child([TACTUS, "--llm", "mock", "--max-tokens", ask.tokens, "--prompt-tokens", 16, "-t1",
                "-d", ask.seconds, "-c", ask.streams, *load, "--cpus", rig.generator_cpu,
                "--json", url], rig.generator_cpu) as child:
        ended = child.wait(ask.seconds + GRACE_S)
    result = json.loads(ended.stdout)
    llm = result["llm"]
    if not llm["answers"]:
        raise Unavailable("no answers")
    return Answer(llm["output_tokens"], llm["ttft_us"]["p50"], llm["itl_us"]["p50"],
                  result["error_rate"] > 0, ended.cpu_s)


def _write_tokenizer(folder: Path) -> Path:
    """AIPerf wants one, and would download it. This one splits at spaces."""
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "PreTrainedTokenizerFast"}')
    (folder / "tokenizer.json").write_text(json.dumps({
        "version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": {"word": 0}, "unk_token": "word"}}))
    return folder


@dataclass(frozen=True)
class Reading:
    at: datetime
    cpu_s: float


def _group_cpu_s(group: int) -> float:
    """Of a process group's members, and of the children that they have waited for."""
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):  # it has just ended
            fields = path.read_text(errors="replace").rpartition(")")[2].split()
            if int(fields[2]) == group:
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def _watch_cpu(child: Child, seconds: float) -> list[Reading]:
    """Twenty readings a second of all its processes, until it ends."""
    readings, deadline = [], time.monotonic() + seconds
    while not child.ends_within(0.05) and time.monotonic() < deadline:
        readings.append(Reading(datetime.now(), _group_cpu_s(child.pid)))
    child.wait(0)
    return readings


def _cpu_s_at(readings: list[Reading], iso_time: str) -> float:
    at = datetime.fromisoformat(iso_time)
    return min(readings, key=lambda reading: abs(reading.at - at)).cpu_s


def _aiperf(rig: Rig, ask: Ask, url: str) -> Answer:
    """Its CPU time is that of its load alone, without its long start and its work afterwards."""
    parts, output = urlsplit(url), rig.folder / "aiperf"
    load = (["--request-rate", ask.rate, "--request-rate-mode", "constant"] if ask.rate
            else ["--concurrency", ask.streams])
    with Child(["aiperf", "profile", "--model", "mock", "--url", f"http://{parts.netloc}",
                "--custom-endpoint", f"{parts.path}?{parts.query}", "--endpoint-type", "chat",
                "--streaming", "--isl", 16, "--osl", ask.tokens, "--use-server-token-count",
                "--tokenizer", _write_tokenizer(rig.folder / "tokenizer"), *load,
                "--benchmark-duration", ask.seconds, "--ui", "none", "--no-gpu-telemetry",
                "--no-server-metrics", "--artifact-dir", output], rig.generator_cpu) as child:
        readings = _watch_cpu(child, ask.seconds + 4 * GRACE_S)
    result = json.loads((output / "profile_export_aiperf.json").read_text())
    return Answer(result["request_count"]["avg"] * ask.tokens,
                  result["time_to_first_token"]["p50"] * 1e3,
                  result["inter_chunk_latency"]["p50"] * 1e3, bool(result.get("error_summary")),
                  _cpu_s_at(readings, result["end_time"])
                  - _cpu_s_at(readings, result["start_time"]))


def _answers(rig: Rig, ask: Ask) -> dict[str, list[Answer] | Unavailable]:
    """AIPerf runs once, since it takes half a minute to start."""
    model = servers.reference("http", f"/v1/chat/completions?ttft={ask.ttft_us}us"
                                      f"&itl={ask.itl_us}us")

    def run(generator: Callable[[Rig, Ask, str], Answer]) -> Answer:
        with serving(model, rig.generator_cpu, rig.server_cpu, rig.folder) as (_, url):
            return generator(rig, ask, url)

    answers: dict[str, list[Answer] | Unavailable] = {}
    for name, generator, rounds in (("tactus", _tactus, rig.rounds), ("aiperf", _aiperf, 1)):
        try:
            answers[name] = [run(generator) for _ in range(rounds)]
        except Unavailable as reason:
            answers[name] = reason
    return answers


def _figures(answers: dict[str, list[Answer] | Unavailable],
             of: Callable[[Answer], float]) -> Figures:
    return {name: runs if isinstance(runs, Unavailable)
            else Figure(statistics.median(map(of, runs)), any(run.had_errors for run in runs))
            for name, runs in answers.items()}


def _bytes_for_a_stream(rig: Rig) -> Figure:
    events = servers.reference("http", "/events?gap=500ms")
    few, many = (
        rig.run(Contender(events, Load(count, seconds=2, watch_memory=True,
                                       options=("--hold", "2s")))) for count in (FEW, MANY))
    return Figure((max(many.rss_bytes) - max(few.rss_bytes)) / (MANY - FEW), many.errors > 0)


def streams(rig: Rig) -> Iterator[Row]:
    bursts = _answers(rig, Ask(tokens=1000, ttft_us=0, itl_us=0, seconds=rig.seconds, streams=16))
    yield Row("Token chunks parsed and timed per CPU second, in bursts",
              _figures(bursts, lambda run: run.chunks / run.cpu_s),
              [at_least(2_000_000), at_least(20, "aiperf")])

    # Answers of 4 s at 2,500 a second keep 10,000 open. Near 250 ms a histogram's buckets are
    # 128 µs wide. This gap is the middle of one, so any error within 64 µs reads as 64.
    ask = Ask(tokens=17, ttft_us=20_000, itl_us=250_047, seconds=4, streams=MANY + FEW, rate=2500)
    steady = _answers(rig, ask)
    yield Row("Error in the median TTFT, 10,000 streams open, µs",
              _figures(steady, lambda run: abs(run.ttft_p50_us - ask.ttft_us)), [at_most(100)])
    yield Row("Error in the median gap, 10,000 streams open, µs",
              _figures(steady, lambda run: abs(run.itl_p50_us - ask.itl_us)), [at_most(100)])
    yield Row("Bytes for each open plain stream, with its connection",
              {"tactus": _bytes_for_a_stream(rig)}, [at_most(1024)])
