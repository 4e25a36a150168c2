"""Prints results as Markdown."""

from math import inf, isnan

from bench.dataset import START_UP_TABLE, Table
from bench.goals import GOALS, Goal, Results

# Heading, field of Result, decimal places.
_COLUMNS = [
    ("Wall s", "wall_s", 3),
    ("CPU s", "cpu_s", 3),
    ("Peak MiB", "peak_mib", 0),
    ("Output MiB", "output_mib", 2),
    ("Server CPU s", "server_cpu_s", 2),
    ("Temp bytes", "temp_bytes", 0),
    ("Longest statement s", "statement_s", 1),
    ("Longest transaction s", "transaction_s", 1),
]


def print_results(table: Table, tools: list[str], results: Results) -> None:
    rows = [
        [tool if tool in results else f"{tool} (failed)"]
        + [_number(getattr(results[tool], field), places) for _, field, places in _COLUMNS]
        for tool in tools
    ]
    _print_table(f"{table.name} ({table.rows:,} rows)", ["Tool", *(heading for heading, _, _ in _COLUMNS)], rows)


def print_goals(tables: dict[str, Results]) -> None:
    header = ["Goal", "Target", *tables, "Overall", "Verdict"]
    _print_table("Goals", header, [_goal_row(goal, tables) for goal in GOALS])


def _goal_row(goal: Goal, tables: dict[str, Results]) -> list[str]:
    figures = {
        name: goal.figure(results) for name, results in tables.items() if not goal.bulk_only or name != START_UP_TABLE
    }
    overall = goal.overall(list(figures.values()))
    return [
        goal.name,
        f">= {goal.at_least:g}" if goal.at_most == inf else f"<= {goal.at_most:g}",
        *(_number(figures[name], 2) if name in figures else "" for name in tables),
        _number(overall, 2),
        "not measured" if isnan(overall) else "met" if goal.is_met(overall) else "missed",
    ]


def _number(value: float, places: int) -> str:
    return "-" if isnan(value) else f"{value:z.{places}f}"


def _print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])]
    print(f"\n### {title}\n")
    for first, *rest in [header, rule, *rows]:
        cells = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        print("|", " | ".join(cells), "|", flush=True)
