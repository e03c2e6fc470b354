"""Figures, the targets that they are held to, and the Markdown table of both."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from .processes import Unavailable


@dataclass(frozen=True)
class Figure:
    value: float
    had_errors: bool = False


# By contender. The first is the one that targets are about.
Figures = dict[str, Figure | Unavailable]


@dataclass(frozen=True)
class Target:
    words: str
    holds: Callable[[float, float], bool]  # of our figure and the other's
    other: str | None = None


def at_least(bound: float, other: str | None = None) -> Target:
    """With `other`, the bound is a multiple of that contender's figure."""
    return Target(f"≥ {bound:g}" + (f" × {other}" if other else ""),
                  lambda ours, theirs: ours >= bound * theirs, other)


def at_most(bound: float, other: str | None = None) -> Target:
    return Target(f"≤ {bound:g}" + (f" × {other}" if other else ""),
                  lambda ours, theirs: ours <= bound * theirs, other)


def ahead_of(other: str) -> Target:
    return Target(f"> {other}", lambda ours, theirs: ours > theirs, other)


def within(margin: float, other: str) -> Target:
    return Target(f"≤ {other} + {margin:g}", lambda ours, theirs: ours <= theirs + margin, other)


@dataclass(frozen=True)
class Row:
    measure: str
    figures: Figures
    targets: Sequence[Target] = ()


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.4g}"


def _show(figure: Figure | Unavailable) -> str:
    if isinstance(figure, Unavailable):
        return f"({figure})"
    # Runs differ in the second digit. A fourth tells only where a share is just below 1.
    digits = 4 if 0.99 < figure.value < 1 else 3
    return number(float(f"{figure.value:.{digits}g}")) + (" (with errors)" * figure.had_errors)


def _judge(target: Target, ours: Figure | Unavailable, figures: Figures) -> str:
    theirs = figures[target.other] if target.other else Figure(1)
    if isinstance(ours, Unavailable) or isinstance(theirs, Unavailable):
        return "not measured"
    met = target.holds(ours.value, theirs.value) and not ours.had_errors
    ratio = f" ({ours.value / theirs.value:.2f}×)" if target.other and theirs.value else ""
    return ("met" if met else "**missed**") + ratio


def print_cells(cells: Iterable[object]) -> None:
    print("|", " | ".join(str(cell).replace("|", "\\|") for cell in cells), "|", flush=True)


def print_heading(*titles: str) -> None:
    print_cells(titles)
    print("|---" * len(titles) + "|")


def print_row(row: Row) -> None:
    (_, ours), *others = row.figures.items()
    print_cells([
        row.measure, _show(ours), "; ".join(f"{name} {_show(figure)}" for name, figure in others),
        "; ".join(target.words for target in row.targets),
        "; ".join(_judge(target, ours, row.figures) for target in row.targets)])
