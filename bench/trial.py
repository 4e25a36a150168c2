"""Runs one tool on one table, and checks what it wrote."""

import statistics
import tempfile
from dataclasses import astuple, dataclass
from pathlib import Path

from pyarrow import csv, parquet

from bench import process
from bench.dataset import Table
from bench.server import Server
from bench.tools import OUTPUT, Tool


@dataclass(frozen=True)
class Result:
    wall_s: float
    cpu_s: float
    peak_mib: float
    output_mib: float
    server_cpu_s: float
    temp_bytes: float
    statement_s: float
    transaction_s: float


def median(results: list[Result]) -> Result:
    return Result(*map(statistics.median, zip(*map(astuple, results), strict=True)))


def run(tool: Tool, table: Table, server: Server) -> Result:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / OUTPUT).mkdir()
        command = tool.command(table, folder)
        if tool.rerun:
            with server.watch():
                process.run(command, folder)
        earlier = _data_files(folder)
        with server.watch() as cost:
            usage = process.run(command, folder)
        files = _data_files(folder) - earlier
        rows = int(usage.printed.split()[-1]) if command[0] == "psql" else sum(map(_count_rows, files))
        output_mib = sum(file.stat().st_size for file in files) / 2**20
    expected = 0 if tool.rerun else table.rows
    if rows != expected:
        raise process.RunError(f"wrote {rows} rows, not {expected}")
    return Result(usage.wall_s, usage.cpu_s, usage.peak_mib, output_mib, *astuple(cost))


def _data_files(folder: Path) -> set[Path]:
    return {file for file in (folder / OUTPUT).rglob("*") if file.suffix in (".parquet", ".csv")}


def _count_rows(file: Path) -> int:
    if file.suffix == ".parquet":
        return int(parquet.read_metadata(file).num_rows)
    batches = csv.open_csv(
        file,
        parse_options=csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(include_columns=["id"]),
    )
    return sum(batch.num_rows for batch in batches)
