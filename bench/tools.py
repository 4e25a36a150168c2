"""The command line of each row of the benchmark."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench import peers
from bench.dataset import Table

FLOOR = "floor"
OUTPUT = "out"
REFERENCE_BINARY = Path(sys.executable).with_name("rivet")

# Prepares a working directory, and returns a command line that writes to OUTPUT in it.
Command = Callable[[Table, Path], list[str]]


@dataclass(frozen=True)
class Tool:
    command: Command
    # Timed on its second run, which must find nothing new.
    rerun: bool = False


def all_tools(rivet: Path) -> dict[str, Tool]:
    incremental = {"mode": "incremental", "cursor_column": "id"}
    return {
        FLOOR: Tool(_psql),
        "reference": Tool(_export(REFERENCE_BINARY)),
        "reference-parallel": Tool(_export(REFERENCE_BINARY, mode="chunked", chunk_column="id", parallel=2)),
        **{name: _library(name) for name in peers.PEERS},
        "rivet": Tool(_export(rivet)),
        "rivet-parallel": Tool(_export(rivet, parallel=2)),
        "rivet-verified": Tool(_export(rivet, "--validate", "--reconcile")),
        "rivet-keyset": Tool(_export(rivet, mode="chunked", chunk_by_key="id")),
        "rivet-incremental": Tool(_export(rivet, **incremental)),
        "rivet-nothing-new": Tool(_export(rivet, **incremental), rerun=True),
        "rivet-csv": Tool(_export(rivet, format="csv")),
    }


def _psql(table: Table, _: Path) -> list[str]:
    # The same as COPY TO STDOUT, but it prints the row count.
    return ["psql", "-X", table.url, "-c", rf"\copy {table.name} TO '/dev/null' (FORMAT binary)"]


def _library(name: str) -> Tool:
    return Tool(lambda table, _: [sys.executable, peers.__file__, name, table.url, table.name, f"{OUTPUT}/t.parquet"])


def _export(binary: Path, *flags: str, **keys: object) -> Command:
    def command(table: Table, folder: Path) -> list[str]:
        source = _without_inet(table) if binary == REFERENCE_BINARY else {"table": table.name}
        _write_config(table, folder, {**source, **keys})
        return [str(binary), "run", "-c", "rivet.yaml", *flags]

    return command


def _write_config(table: Table, folder: Path, keys: dict[str, object]) -> None:
    export = {"name": table.name, "mode": "full", "format": "parquet", "destination": {"type": "local", "path": OUTPUT}}
    config = {"source": {"type": "postgres", "url": table.url, "environment": "local"}, "exports": [export | keys]}
    (folder / "rivet.yaml").write_text(json.dumps(config, indent=2))


def _without_inet(table: Table) -> dict[str, str]:
    """The reference refuses that type."""
    if "inet" not in table.column_types.values():
        return {"table": table.name}
    columns = (f"host({name}) AS {name}" if kind == "inet" else name for name, kind in table.column_types.items())
    return {"query": f"SELECT {', '.join(columns)} FROM {table.name}"}
