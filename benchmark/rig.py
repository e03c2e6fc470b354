"""Runs contenders in turn, one core a side, and takes medians."""

import random
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from .generators import GENERATORS, Job, Load, Sample
from .processes import TACTUS, Child, Unavailable
from .servers import Server, serving
from .table import Figure, Figures

GRACE_S = 60  # for connecting and ending
FEW, MANY = 100, 10_000


@dataclass(frozen=True)
class Contender:
    server: Server
    load: Load
    generator: str = "tactus"
    tactus: Path = TACTUS


def before(name: str) -> str:
    """The name under which the earlier build does what this contender does."""
    return f"{name} before"


@dataclass
class Field:
    """Each contender's runs."""
    runs: dict[str, list[Sample] | Unavailable]

    def figures(self, of: Callable[[Sample], float],
                summary: Callable[[Iterable[float]], float] = statistics.median) -> Figures:
        return {name: runs if isinstance(runs, Unavailable)
                else Figure(summary(map(of, runs)), any(run.errors for run in runs))
                for name, runs in self.runs.items()}

    def rates(self) -> Figures:
        return self.figures(lambda run: run.rate)

    def per_cpu_second(self) -> Figures:
        return self.figures(lambda run: (run.requests + run.rate * run.unreported_s) / run.cpu_s)

    def medians_us(self) -> Figures:
        return self.figures(lambda run: run.p50_us)


def per_connection(few: Field, many: Field, of: Callable[[Sample], float]) -> Figures:
    """How much a figure grows for each connection, from FEW of them to MANY."""
    def slope(low: Figure | Unavailable, high: Figure | Unavailable) -> Figure | Unavailable:
        if isinstance(low, Unavailable):
            return low
        if isinstance(high, Unavailable):
            return high
        return Figure((high.value - low.value) / (MANY - FEW), high.had_errors)

    lows = few.figures(of)
    return {name: slope(lows[name], high) for name, high in many.figures(of).items()}


@dataclass(frozen=True)
class Rig:
    rounds: int
    seconds: int
    generator_cpu: int
    server_cpu: int
    folder: Path
    earlier_build: Path | None = None

    def body(self, size: int) -> Path:
        path = self.folder / f"body-{size}"
        path.write_bytes(random.Random(size).randbytes(size))
        return path

    def run(self, contender: Contender) -> Sample:
        """Against a fresh server, so that no run inherits another's connections or heap."""
        server, load, generator = contender.server, contender.load, GENERATORS[contender.generator]
        with serving(server, self.generator_cpu, self.server_cpu, self.folder) as (process, url):
            job = Job(load, url, load.seconds or self.seconds, self.generator_cpu, self.folder,
                      contender.tactus)
            server_start_s = process.cpu_s()
            with Child(generator.command(job), self.generator_cpu, load.terminal) as child:
                ended = child.wait(job.seconds + GRACE_S, load.watch_memory)
            sample = generator.parse(job, ended.stdout)
            sample.cpu_s, sample.rss_bytes = ended.cpu_s, ended.rss_bytes
            sample.server_cpu_s = process.cpu_s() - server_start_s
            sample.server_peak_bytes = process.memory_bytes("VmHWM")
        if not sample.requests:
            raise Unavailable("no responses")
        return sample

    def alternate(self, contenders: dict[str, Contender], rounds: int = 0,
                  subjects: Iterable[str] = ("tactus",)) -> Field:
        """A machine's speed drifts, so each round runs everyone, in the other order.

        The earlier build, if there is one, also does what each of the `subjects` does.
        """
        if self.earlier_build:
            contenders = contenders | {
                before(name): replace(contenders[name], tactus=self.earlier_build)
                for name in subjects}
        field = Field({name: [] for name in contenders})
        for turn in range(rounds or self.rounds):
            for name in list(contenders)[::-1 if turn % 2 else 1]:
                runs = field.runs[name]
                try:
                    if isinstance(runs, list):
                        runs.append(self.run(contenders[name]))
                except Unavailable as reason:
                    field.runs[name] = reason
        return field

    def compare(self, server: Server, load: Load, *peers: str, rounds: int = 0) -> Field:
        """tactus and each peer, under the same load."""
        return self.alternate(
            {name: Contender(server, load, name) for name in ("tactus", *peers)}, rounds)
