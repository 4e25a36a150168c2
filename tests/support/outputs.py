"""Reads a destination prefix as its consumers do: by manifest or by glob."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

Json = dict[str, Any]


def read_part(path: Path) -> pa.Table:
    """The types of a CSV part are inferred. An empty field is NULL unless it is quoted."""
    if path.suffix == ".parquet":
        return pq.ParquetFile(path).read()
    return pyarrow.csv.read_csv(
        path,
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        convert_options=pyarrow.csv.ConvertOptions(
            null_values=[""], strings_can_be_null=True, quoted_strings_can_be_null=False
        ),
    )


def read_rows(parts: Iterable[Path]) -> list[Json]:
    return [row for part in parts for row in read_part(part).to_pylist()]


def sorted_values(parts: Iterable[Path], column: str = "id") -> list[Any]:
    """One column of the parts in ascending order, with NULLs last."""
    values = [value for part in parts for value in read_part(part)[column].to_pylist()]
    return sorted(values, key=lambda value: (value is None, value))


def manifest(prefix: Path) -> Json:
    """The manifest of the latest run that published."""
    latest: Json = json.loads((prefix / "manifest.json").read_text())
    return latest


def run_manifests(prefix: Path) -> list[Json]:
    """The per-run manifests of any status, oldest first."""
    return [json.loads(path.read_text()) for path in sorted(prefix.glob("manifest-*.json"))]


def committed_parts(prefix: Path, of: Json) -> list[Path]:
    return [prefix / part["path"] for part in of["parts"] if part["status"] == "committed"]


def latest_parts(prefix: Path) -> list[Path]:
    """The parts that manifest.json lists."""
    return committed_parts(prefix, manifest(prefix))


def delivered_parts(prefix: Path) -> list[Path]:
    """The parts that the manifests of all successful runs list."""
    return [p for m in run_manifests(prefix) if m["status"] == "success" for p in committed_parts(prefix, m)]


def globbed_parts(prefix: Path) -> list[Path]:
    """Every data file at or below the prefix."""
    return sorted([*prefix.rglob("*.parquet"), *prefix.rglob("*.csv")])
