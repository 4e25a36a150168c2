"""Codecs, row groups, part sizes, empty results, equal bytes and stdout."""

import io
import os
import re
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest
from support.gate import Gate
from support.outputs import Json, globbed_parts, latest_parts, manifest, sorted_values
from support.postgres import Database
from support.project import Project
from support.refusals import assert_refused

ROWS = 30_000
IDS = list(range(1, ROWS + 1))
QUERY = f"SELECT id, md5(id::text) || repeat('pad', id % 40) AS note FROM generate_series(1, {ROWS}) id"
STDOUT = {"type": "stdout"}


def row_groups(part: Path) -> list[pq.RowGroupMetaData]:
    metadata = pq.read_metadata(part)
    return [metadata.row_group(i) for i in range(metadata.num_row_groups)]


@pytest.mark.parametrize(
    ("settings", "spelling", "codec"),
    [
        ({}, "zstd", "ZSTD"),
        ({"compression": "zstd", "compression_level": 12}, "zstd", "ZSTD"),
        ({"compression": "snappy"}, "snappy", "SNAPPY"),
        ({"compression": "gzip", "compression_level": 1}, "gzip", "GZIP"),
        ({"compression": "lz4"}, "lz4", "LZ4_RAW"),
        ({"compression": "none"}, "none", "UNCOMPRESSED"),
        ({"compression": "gzip", "compression_profile": "fast"}, "snappy", "SNAPPY"),
    ],
)
def test_codecs(pg: Project, db: Database, settings: Json, spelling: str, codec: str) -> None:
    result = pg.export("--validate", query=QUERY, **settings)
    [part] = latest_parts(pg.out)
    assert duckdb.sql("SELECT DISTINCT compression FROM parquet_metadata(?)", params=[str(part)]).fetchall() == [
        (codec,)
    ]
    assert duckdb.sql("FROM read_parquet(?)", params=[str(part)]).fetchall() == db.query(QUERY)
    assert sorted_values([part]) == IDS
    assert manifest(pg.out)["compression"] == spelling
    assert ("warning" in result.stderr) == ("compression_profile" in settings)


def test_the_compression_level_is_used(pg: Project) -> None:
    sizes = []
    for level in (0, 6):
        pg.export(query=QUERY, compression="gzip", compression_level=level)
        sizes.append(manifest(pg.out)["parts"][0]["size_bytes"])
    assert sizes[0] > 2 * sizes[1]


def test_fixed_row_groups_have_statistics(pg: Project) -> None:
    query = "SELECT id, nullif(id % 2, 0) AS odd FROM generate_series(1, 2500) id"
    pg.export(query=query, parquet={"row_group_strategy": "fixed_rows", "row_group_rows": 1000})
    groups = row_groups(latest_parts(pg.out)[0])
    ids = [group.column(0).statistics for group in groups]
    assert [(id.min, id.max) for id in ids] == [(1, 1000), (1001, 2000), (2001, 2500)]
    assert [group.column(1).statistics.null_count for group in groups] == [500, 500, 250]


@pytest.mark.parametrize(
    "settings",
    [
        {"target_row_group_mb": 1},
        {"row_group_strategy": "fixed_memory", "target_row_group_mb": 1},
        {"row_group_strategy": "fixed_rows", "row_group_rows": ROWS, "max_row_group_mb": 1},
    ],
)
def test_row_groups_by_size(pg: Project, settings: Json) -> None:
    pg.export(query=QUERY, parquet=settings)
    *full, _ = row_groups(latest_parts(pg.out)[0])
    assert len(full) == 2
    assert all(0.8 < group.total_byte_size / 2**20 < 1.05 for group in full)


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_max_file_size(pg: Project, format: str) -> None:
    pg.export("--validate", query=QUERY, format=format, max_file_size="0.125mb")
    parts = latest_parts(pg.out)
    stem = re.sub(r"_part0\.\w+$", "", parts[0].name)
    assert re.fullmatch(r"t_\d{8}_\d{6}_\d{3}", stem)
    assert [part.name for part in parts] == [f"{stem}_part{i}.{format}" for i in range(len(parts))]
    sizes = [part.stat().st_size for part in parts]
    assert max(sizes) <= 128 << 10 and min(sizes[:-1]) > 64 << 10
    assert sorted_values(parts) == IDS


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_equal_rows_give_equal_bytes_whatever_the_batch_size(pg: Project, format: str) -> None:
    fingerprints = set()
    for tuning, cores in [({}, "4"), ({"batch_size": 97}, "1"), ({"batch_size_memory_mb": 1}, "2")]:
        pg.configure({"query": QUERY, "format": format, "max_file_size": "300KB", "tuning": tuning})
        pg.run(env={"GOMAXPROCS": cores})
        fingerprints.add(tuple(part["content_fingerprint"] for part in manifest(pg.out)["parts"]))
    assert len(fingerprints) == 1


@pytest.mark.parametrize("mode", [{}, {"parallel": 2}, {"mode": "chunked"}])
def test_no_rows_give_an_empty_manifest(pg: Project, db: Database, mode: Json) -> None:
    db.execute("CREATE TABLE t (id int PRIMARY KEY)")
    pg.export("--reconcile", table="t", **mode)
    listed = manifest(pg.out)
    assert (listed["status"], listed["row_count"], listed["part_count"], listed["parts"]) == ("success", 0, 0, [])
    assert globbed_parts(pg.out) == [] and (pg.out / "_SUCCESS").exists()


def test_skip_empty_leaves_the_prefix_as_it_was(pg: Project, db: Database) -> None:
    db.execute("CREATE TABLE t (id int)")
    pg.export("--reconcile", table="t", skip_empty=True)
    assert not pg.out.exists()
    db.execute("INSERT INTO t VALUES (1)")
    pg.run()
    before = {path: path.read_bytes() for path in pg.out.iterdir()}
    db.execute("TRUNCATE t")
    total = pg.run("--json", "--validate").json()
    assert (total["skipped_count"], total["per_export"][0]["status"]) == (1, "skipped")
    assert "skip_empty" in total["per_export"][0]["skip_reason"]
    assert {path: path.read_bytes() for path in pg.out.iterdir()} == before


def test_placeholders_and_paths_start_at_the_config(pg: Project, tmp_path: Path) -> None:
    destination = {"type": "local", "path": "out/{export}/a b%?#/{date}/{table}"}
    pg.configure({"name": "né w", "query": "SELECT 1 AS id", "destination": destination})
    pg.run("--validate", "-c", "project/rivet.yaml", cwd=tmp_path)
    [summary] = pg.summaries()
    day = datetime.fromisoformat(summary["started_at"]).astimezone(UTC).date()
    prefix = pg.out / "né w" / "a b%?#" / str(day) / "né w"
    assert sorted_values(latest_parts(prefix)) == [1]
    assert (prefix / f"manifest-n--w_{summary['run_id'].rsplit('_')[1]}.json").exists()
    assert os.listdir(tmp_path) == ["project"]


def test_stdout_gets_only_the_file(pg: Project) -> None:
    result = pg.export("--reconcile", query=QUERY, destination=STDOUT)
    assert pq.read_table(io.BytesIO(result.output))["id"].to_pylist() == IDS
    [summary] = pg.summaries()
    assert (summary["total_rows"], summary["bytes_written"]) == (ROWS, len(result.output))
    assert summary["reconciliation"]["matched"]
    assert (
        pg.export(query="SELECT 1 AS a, '' AS b, NULL AS c", format="csv", destination=STDOUT).stdout
        == 'a,b,c\n1,"",\n'
    )
    assert not list(pg.dir.rglob("manifest*"))


@pytest.mark.parametrize(
    ("args", "export", "phrase"),
    [
        ([], {"mode": "chunked", "chunk_column": "id"}, "chunked"),
        ([], {"max_file_size": "1MB"}, "max_file_size"),
        (["--json"], {}, "--summary-output"),
    ],
)
def test_what_stdout_cannot_do_is_refused(pg: Project, args: list[str], export: Json, phrase: str) -> None:
    assert_refused(pg, pg.export(*args, query=QUERY, destination=STDOUT, code=1, **export), "rivet.yaml:", phrase)


def test_a_closed_pipe_is_an_error(pg: Project) -> None:
    pg.configure({"query": QUERY, "format": "csv", "destination": STDOUT})
    host = pg.start("run", stdout=subprocess.PIPE)
    assert host.process.stdout
    with host.process.stdout as pipe:
        assert pipe.readline() == b"id,note\n"
    assert_refused(pg, host.wait(1), "cannot write to stdout", "broken pipe")
    assert pg.summaries()[0]["status"] == "failed"


def test_rows_that_reached_stdout_are_not_sent_again(pg: Project, db: Database, gate: Gate) -> None:
    query = "SELECT id, repeat(note, 10) AS note FROM gated"
    pg.configure({"query": query, "format": "csv", "destination": STDOUT, "tuning": {"batch_size": 100}})
    host = pg.start("run")
    db.execute(f"SELECT pg_terminate_backend({gate.reader()})")
    result = host.wait(1)
    assert result.stdout.count("id,note\n") == 1
    assert "discard it" in result.stderr
