"""Rivet's performance goals on PostgreSQL. A figure that lacks one of its runs is NaN."""

import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from math import inf, isnan, nan

from bench import peers
from bench.server import SAMPLE_INTERVAL_S
from bench.tools import FLOOR
from bench.trial import Result

PEERS = ["reference", "reference-parallel", *peers.PEERS]
FULL_EXPORTS = ["rivet", "rivet-parallel"]


class Results(dict[str, Result]):
    """The medians of one table, by tool."""

    def __missing__(self, tool: str) -> Result:
        return Result(*(nan for _ in fields(Result)))

    def best(self, tools: list[str], key: Callable[[Result], float]) -> Result:
        return min((self[tool] for tool in tools if tool in self), key=key, default=self[tools[0]])

    def fastest(self, tools: list[str]) -> Result:
        return self.best(tools, lambda result: result.wall_s)

    def of_rivet(self) -> list[Result]:
        return [result for tool, result in self.items() if tool.startswith("rivet")]


@dataclass(frozen=True)
class Goal:
    name: str
    figure: Callable[[Results], float]
    at_least: float = -inf
    at_most: float = inf
    # Says nothing about a table whose export is all start-up.
    bulk_only: bool = False
    # Judged by the geometric mean of the tables, not by each one.
    on_average: bool = False

    def overall(self, figures: list[float]) -> float:
        """The figure that decides the goal."""
        if not figures or any(map(isnan, figures)):
            return nan
        if self.on_average:
            return statistics.geometric_mean(figures)
        return min(figures) if self.at_most == inf else max(figures)

    def is_met(self, figure: float) -> bool:
        return self.at_least <= figure <= self.at_most


def _ratio(a: float, b: float) -> float:
    return a / b if b else nan


def _highest(values: Iterable[float]) -> float:
    return max(values, default=nan)


def _wall(a: str, b: str) -> Callable[[Results], float]:
    return lambda r: r[a].wall_s / r[b].wall_s


def _lead(r: Results) -> float:
    return r.fastest(PEERS).wall_s / r.fastest(FULL_EXPORTS).wall_s


def _sampled(duration: Callable[[Result], float]) -> Callable[[Results], float]:
    """Durations under the sampling interval cannot be told apart."""
    return lambda r: max(duration(r["rivet"]), SAMPLE_INTERVAL_S) / max(duration(r["reference"]), SAMPLE_INTERVAL_S)


GOALS = [
    Goal("Wall: fastest peer / faster of rivet, rivet-parallel", _lead, at_least=1),
    Goal("The same, geometric mean", _lead, at_least=1.5, bulk_only=True, on_average=True),
    Goal("Wall: reference / rivet", _wall("reference", "rivet"), at_least=2),
    Goal("Wall: reference-parallel / rivet-parallel", _wall("reference-parallel", "rivet-parallel"), at_least=2),
    Goal(
        "CPU: most frugal peer / rivet", lambda r: r.best(PEERS, lambda x: x.cpu_s).cpu_s / r["rivet"].cpu_s, at_least=2
    ),
    Goal(
        "Peak MiB: highest one-stream row",
        lambda r: _highest(x.peak_mib for x in r.of_rivet() if x is not r["rivet-parallel"]),
        at_most=100,
    ),
    Goal("Peak MiB: rivet-parallel", lambda r: r["rivet-parallel"].peak_mib, at_most=132),
    Goal("Output: rivet / fastest peer", lambda r: r["rivet"].output_mib / r.fastest(PEERS).output_mib, at_most=1),
    Goal("Server temp bytes: highest row", lambda r: _highest(x.temp_bytes for x in r.of_rivet()), at_most=0),
    Goal("Longest statement: rivet / reference", _sampled(lambda x: x.statement_s), at_most=1, bulk_only=True),
    Goal("Longest transaction: rivet / reference", _sampled(lambda x: x.transaction_s), at_most=1, bulk_only=True),
    Goal(
        "Server CPU: rivet / floor",
        lambda r: _ratio(r["rivet"].server_cpu_s, r[FLOOR].server_cpu_s),
        at_most=1.1,
        bulk_only=True,
    ),
    Goal("Wall: rivet-keyset / rivet", _wall("rivet-keyset", "rivet"), at_most=1.15, bulk_only=True),
    Goal("Wall: rivet-incremental / rivet", _wall("rivet-incremental", "rivet"), at_most=1.15, bulk_only=True),
    Goal("Wall ms: rivet-nothing-new", lambda r: r["rivet-nothing-new"].wall_s * 1000, at_most=150),
    Goal("Wall, 200 small tables: reference / rivet", lambda _: nan, at_least=10),
    Goal("Wall, CDC backlog: reference / rivet", lambda _: nan, at_least=2),
]
