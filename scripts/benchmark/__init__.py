"""Speed, memory and size against their targets. Each ratio compares two parts of one run."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from time import perf_counter


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    target: float
    detail: str


def seconds(action: Callable[[], object]) -> float:
    start = perf_counter()
    action()
    return perf_counter() - start


def medians(*actions: Callable[[], object], rounds: int) -> list[float]:
    """The actions take turns, so that a busy moment slows them alike. One round warms up."""
    timings = [[seconds(action) for action in actions] for _ in range(rounds + 1)]
    return [median(column) for column in zip(*timings[1:], strict=True)]


def ratio(name: str, measured: float, baseline: float, target: float, unit: str = "ms") -> Figure:
    scale = {"ms": 1000, "s": 1, "MiB": 2**-20}[unit]
    detail = f"{measured * scale:.4g} / {baseline * scale:.4g} {unit}"
    return Figure(name, measured / baseline, target, detail)
