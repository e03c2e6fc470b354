"""`report`, `compare` and `merge`, on results of a usual size and of ten times that."""

import json
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

from .processes import TACTUS, Child, Command, find
from .rig import Rig
from .servers import floor, serving
from .table import Figure, Row, at_most

ENTRIES, RUNS, SHARDS = 25, 10, 50
IN_PROPORTION = 12  # ten, and room for noise


def _run(rig: Rig, entries: int) -> Path:
    """A real result with a full timeline, of a mix of this many entries."""
    mix, path = rig.folder / "entries.http", rig.folder / f"entries-{entries}.json"
    mix.write_text("".join(f"### entry {n}\nGET /{n}\n\n" for n in range(entries)))
    with serving(floor(), rig.generator_cpu, rig.server_cpu, rig.folder) as (_, url):
        with Child([TACTUS, "-R", 200 * entries, "-d1200ms", "--interval=10ms", "--shard=0/1",
                    "--mix", mix, "-o", path, url], rig.generator_cpu) as child:
            child.wait(60)
    return path


def _copies(original: Path, count: int, as_shards: bool) -> list[Path]:
    """Each begins a nanosecond after the last, so that none is taken for a repeat."""
    result = json.loads(original.read_text())
    paths = [original.with_name(f"copy-{as_shards}-{count}-{n}.json") for n in range(count)]
    for index, path in enumerate(paths):
        result["start_unix_ns"] += 1
        if as_shards:
            result["shard"].update(index=index, count=count)
        path.write_text(json.dumps(result))
    return paths


def _cost(rig: Rig, words: Command) -> tuple[float, float]:
    """CPU milliseconds and peak MiB. `time` is small, so its child's peak has nothing of ours."""
    peak = rig.folder / "peak"
    costs = []
    for _ in range(rig.rounds):
        with Child([find("time"), "-f%M", "-o", peak, TACTUS, *words], rig.generator_cpu) as child:
            costs.append((child.wait(120).cpu_s * 1000, int(peak.read_text()) / 1024))
    times, peaks = zip(*costs)
    return statistics.median(times), statistics.median(peaks)


def reports(rig: Rig) -> Iterator[Row]:
    runs = {factor: _run(rig, factor * ENTRIES) for factor in (1, 10)}

    def sides(factor: int) -> Command:
        side = _copies(runs[1], factor * RUNS, as_shards=False)
        return ["compare", *side, "--vs", *side]

    jobs: dict[str, Callable[[int], Command]] = {
        f"`report` of {10 * ENTRIES} entries": lambda factor: ["report", runs[factor]],
        f"`report` of {10 * ENTRIES} entries, as a page":
            lambda factor: ["report", "--format=html", runs[factor]],
        f"`compare` of {10 * ENTRIES} entries":
            lambda factor: ["compare", runs[factor], runs[factor]],
        f"`compare` of {10 * RUNS} runs a side": sides,
        f"`merge` of {10 * SHARDS} shards":
            lambda factor: ["merge", "--json", *_copies(runs[1], factor * SHARDS, as_shards=True)],
    }
    for measure, words in jobs.items():
        usual, large = (_cost(rig, words(factor)) for factor in (1, 10))
        for unit, tenth, whole in zip(("CPU ms", "MiB"), usual, large):
            yield Row(f"{unit}, {measure}", {"whole": Figure(whole), "a tenth": Figure(tenth)},
                      [at_most(IN_PROPORTION, "a tenth")])
