"""Holds ever more connections on loopback, each used every four seconds, and prints the cost.

A count past what one process may open is split among shards, with as many servers.
"""

import argparse
import contextlib
import json
import math
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from .processes import TACTUS, Child, Unavailable, free_port, listening, raise_descriptor_limit
from .table import number, print_cells, print_heading

PERIOD_S = 4
BASELINE = 100  # connections; the memory of this run is taken from every other's
SPARE_DESCRIPTORS = 1000
CONNECTS_PER_S = 10_000  # a cautious guess, to choose the shards' common start
PER_ADDRESS = 10_000  # the kernel finds a free port quickly while under half are taken


def hold(connections: int, processes: int, seconds: int, folder: Path) -> list[Any]:
    """Returns the whole run's result, then each shard's."""
    port = free_port()
    sources = math.ceil(connections / processes / PER_ADDRESS)
    files = [folder / f"shard-{index}.json" for index in range(processes)]
    with contextlib.ExitStack() as stack:
        for index in range(processes):
            host = f"127.0.1.{index + 1}"
            stack.enter_context(listening(
                [TACTUS, "serve", "-t1", "--bind", host, "--port", port, "--tls-port", "off"],
                port, host=host))
        lead_s = 2 + connections // CONNECTS_PER_S
        command = [
            TACTUS, "-t1", "-c", connections, "-R", connections / PERIOD_S, "-d", seconds,
            "--addr-span", processes, "--start-at", int(time.time()) + lead_s, "--format", "json",
            "--bind", ",".join(f"127.0.2.{index + 1}" for index in range(sources)),
            f"http://127.0.1.1:{port}/baseline11?a=1&b=2"]
        shards = [
            stack.enter_context(Child([*command, "--shard", f"{index}/{processes}", "-o", file]))
            for index, file in enumerate(files)]
        for shard in shards:
            shard.wait(lead_s + seconds + 120)
    with Child([TACTUS, "merge", "--format", "json", *files]) as merge:
        return [json.loads(text) for text in (merge.wait(60).stdout, *map(Path.read_text, files))]


def measure(counts: list[int], per_process: int, seconds: int, folder: Path) -> None:
    baseline_bytes = hold(BASELINE, 1, PERIOD_S, folder)[1]["generator"]["max_rss_bytes"]
    print_heading("Connections", "Processes", "Answered", "ok", "Service p50, µs", "p50, µs",
                  "p99, µs", "CPU a request, µs", "Bytes a connection", "Verdict")
    for count in counts:
        processes = math.ceil(count / per_process)
        whole, *shards = hold(count, processes, seconds, folder)
        costs, verdict = [shard["generator"] for shard in shards], whole["verdict"]
        extra_bytes = sum(cost["max_rss_bytes"] - baseline_bytes for cost in costs)
        print_cells([*map(number, (
            count, processes, whole["connections"]["answered"], whole["ledger"]["ok"],
            whole["service_us"]["p50"], whole["latency_us"]["p50"], whole["latency_us"]["p99"],
            sum(cost["cpu_usec"] for cost in costs) / whole["requests"],
            extra_bytes / (count - processes * BASELINE),
        )), "valid" if verdict["valid"] else verdict["message"]])


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python3 -m benchmark.many_connections", description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, metavar="COUNT",
                        default=[2_000, 10_000, 19_000, 57_000, 200_000])
    parser.add_argument("--seconds", type=int, default=12, help="the length of each run (12)")
    arguments = parser.parse_args()
    if min(arguments.counts) <= BASELINE:
        parser.error(f"each count must be over {BASELINE}")
    per_process = raise_descriptor_limit() - SPARE_DESCRIPTORS
    try:
        with tempfile.TemporaryDirectory() as folder:
            measure(arguments.counts, per_process, arguments.seconds, Path(folder))
    except Unavailable as reason:
        sys.exit(str(reason))


main()
