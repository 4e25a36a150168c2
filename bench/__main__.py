"""Exports each table with each tool, interleaved, and prints the medians and the goals.

The exit code is 1 if a tool failed or wrote the wrong number of rows; a missed goal is only reported.
"""

import argparse
import os
import sys
from collections.abc import Iterable
from pathlib import Path

import psycopg

from bench import dataset, report, trial
from bench.goals import Results
from bench.process import RunError
from bench.server import Server
from bench.tools import FLOOR, Tool, all_tools

BUILT_RIVET = Path(__file__).parent.parent / "bin" / "rivet"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)

    def add_list(flag: str, known: Iterable[str]) -> None:
        def parse(text: str) -> list[str]:
            if unknown := set(text.split(",")) - set(known):
                raise argparse.ArgumentTypeError(f"{', '.join(unknown)} is not among {', '.join(known)}")
            return text.split(",")

        parser.add_argument(flag, type=parse, default=list(known), help=f"comma-separated: {', '.join(known)}")

    add_list("--tables", dataset.TABLES)
    add_list("--tools", all_tools(BUILT_RIVET))
    parser.add_argument("--runs", type=int, default=3, help="runs of each tool on each table (default 3)")
    parser.add_argument("--rivet", type=Path, default=BUILT_RIVET, help="the binary to time (default bin/rivet)")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--scale", type=float, default=1, help="size of the tables to load (default 1)")
    source.add_argument("--url", help="a database in which bench/postgres.sql is already loaded")
    arguments = parser.parse_args()
    if arguments.runs < 1 or arguments.scale <= 0:
        parser.error("--runs and --scale must be positive")
    return arguments


def measure(table: dataset.Table, tools: dict[str, Tool], runs: int, server: Server) -> Results:
    """Leaves out a tool that fails any of its runs."""
    samples: dict[str, list[trial.Result]] = {name: [] for name in tools}
    for run in range(runs):
        print(f"{table.name}: run {run + 1} of {runs}", file=sys.stderr)
        for name in list(samples):
            try:
                samples[name].append(trial.run(tools[name], table, server))
            except (RunError, OSError) as error:
                print(f"{name} failed on {table.name}: {error}", file=sys.stderr)
                del samples[name]
    return Results({name: trial.median(results) for name, results in samples.items()})


def main() -> int:
    arguments = parse_arguments()
    url = arguments.url or dataset.load(os.environ["RIVET_BENCH_SERVER"], arguments.scale)
    known = all_tools(arguments.rivet.absolute())
    tools = {name: known[name] for name in arguments.tools}
    results = {}
    with psycopg.connect(url, autocommit=True) as db:
        version, cores = db.info.parameter_status("server_version"), len(os.sched_getaffinity(0))
        print(f"PostgreSQL {version}; cores: {cores}; runs behind each median: {arguments.runs}", flush=True)
        server = Server(db)
        for name in arguments.tables:
            table = dataset.describe(url, name)
            trial.run(known[FLOOR], table, server)  # warms the cache
            results[name] = measure(table, tools, arguments.runs, server)
            report.print_results(table, list(tools), results[name])
    report.print_goals(results)
    return int(any(len(measured) < len(tools) for measured in results.values()))


if __name__ == "__main__":
    sys.exit(main())
