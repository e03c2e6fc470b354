"""Holds ever more connections on loopback, each used every four seconds, and prints the cost.

A count past what one process may open is split among shards, with as many servers.
Then, as root, one process holds millions with `--engine xdp`, each used every thirty seconds.
"""

import argparse
import contextlib
import ipaddress
import json
import math
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from . import servers
from .network import MORE_ADDRESSES, SERVER_ADDRESS
from .processes import (TACTUS, Child, Unavailable, describe_machine, free_port, listening,
                        raise_descriptor_limit)
from .table import number, print_cells, print_heading

PERIOD_S = 4
BASELINE = 100  # connections; the memory of this run is taken from every other's
SPARE_DESCRIPTORS = 1000
CONNECTS_PER_S = 10_000  # a cautious guess, to choose the shards' common start
PER_ADDRESS = 10_000  # the kernel finds a free port quickly while under half are taken
XDP_PERIOD_S = 30
XDP_PER_ADDRESS = 30_000  # of the 31,744 ports that Linux leaves to the engine by default
XDP_TARGET_BYTES = 512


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


def hold_on_xdp(connections: int, seconds: int, folder: Path) -> Any:
    """Against the packet floor, which keeps nothing for a connection. Returns the result."""
    cpus = sorted(os.sched_getaffinity(0))
    first_address = str(ipaddress.ip_network(MORE_ADDRESSES)[1])
    with servers.serving(servers.packet_floor(), cpus[0], cpus[-1], folder) as (_, url):
        with Child([TACTUS, "--engine", "xdp", "-t1", "-c", connections,
                    "-R", connections / XDP_PERIOD_S, "-d", seconds, "--format", "json",
                    "--addr-span", math.ceil(connections / XDP_PER_ADDRESS),
                    url.replace(SERVER_ADDRESS, first_address)], cpus[0]) as generator:
            return json.loads(generator.wait(seconds + connections / CONNECTS_PER_S + 120).stdout)


def print_costs(engine: str, count: int, whole: Any, shards: list[Any], baseline: Any) -> float:
    """Prints one row, and returns its bytes for each connection."""
    costs, verdict = [shard["generator"] for shard in shards], whole["verdict"]
    extra_bytes = sum(cost["max_rss_bytes"] - baseline["generator"]["max_rss_bytes"]
                      for cost in costs)
    each_bytes = float(extra_bytes / (count - len(shards) * BASELINE))
    print_cells([engine, *map(number, (
        count, len(shards), whole["connections"]["answered"], whole["ledger"]["ok"],
        whole["service_us"]["p50"], whole["latency_us"]["p50"], whole["latency_us"]["p99"],
        sum(cost["cpu_usec"] for cost in costs) / whole["requests"], each_bytes,
    )), "valid" if verdict["valid"] else verdict["message"]])
    return each_bytes


def measure_sockets(counts: list[int], seconds: int, folder: Path) -> None:
    per_process = raise_descriptor_limit() - SPARE_DESCRIPTORS
    baseline = hold(BASELINE, 1, PERIOD_S, folder)[1]
    for count in counts:
        whole, *shards = hold(count, math.ceil(count / per_process), seconds, folder)
        print_costs("sockets", count, whole, shards, baseline)


def measure_xdp(count: int, folder: Path) -> None:
    """One period uses each connection once."""
    try:
        baseline = hold_on_xdp(BASELINE, 1, folder)
        result = hold_on_xdp(count, XDP_PERIOD_S, folder)
    except Unavailable as reason:
        print(f"\n`xdp` was not measured: {reason}")
        return
    each_bytes = print_costs("xdp", count, result, [result], baseline)
    met = (result["verdict"]["valid"] and result["connections"]["answered"] == count
           and each_bytes <= XDP_TARGET_BYTES)
    print(f"\n`xdp` holds and uses all {count:,}, at {XDP_TARGET_BYTES} bytes each or less: "
          + ("met" if met else "**missed**"))


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python3 -m benchmark.many_connections", description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, metavar="COUNT",
                        default=[2_000, 10_000, 19_000, 57_000, 200_000])
    parser.add_argument("--seconds", type=int, default=12, help="the length of each run (12)")
    parser.add_argument("--xdp", type=int, default=5_000_000, metavar="COUNT",
                        help="the count for --engine xdp (5,000,000)")
    arguments = parser.parse_args()
    if min(*arguments.counts, arguments.xdp) <= BASELINE:
        parser.error(f"each count must be over {BASELINE}")
    print(f"{describe_machine()}.\n")
    print_heading("Engine", "Connections", "Processes", "Answered", "ok", "Service p50, µs",
                  "p50, µs", "p99, µs", "CPU a request, µs", "Bytes a connection", "Verdict")
    try:
        with tempfile.TemporaryDirectory() as folder:
            measure_sockets(arguments.counts, arguments.seconds, Path(folder))
            measure_xdp(arguments.xdp, Path(folder))
    except Unavailable as reason:
        sys.exit(str(reason))


main()
