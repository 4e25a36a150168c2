"""partition_by: the Hive layout, in each mode that allows it."""

import duckdb
import pytest
from support.checks import PARTITIONED, delivered, next_run, prefixes
from support.outputs import Json, globbed_parts, latest_parts, manifest, read_part, sorted_values
from support.postgres import Database
from support.processes import wait_until
from support.project import Project

NULLS = "__HIVE_DEFAULT_PARTITION__"
EXPORT = {"table": "t", "partition_by": "at", "destination": PARTITIONED}
BY_DAY = {"1969-12-31": [1], "2024-02-29": [2, 5], "2024-03-01": [3], "2024-03-02": [6], NULLS: [4]}


@pytest.fixture(autouse=True)
def table(db: Database) -> None:
    db.execute(
        f"ALTER DATABASE {db.name} SET TimeZone = 'Asia/Tokyo'",
        "CREATE TABLE t (id int PRIMARY KEY, at timestamptz)",
        """INSERT INTO t VALUES (1, '1969-12-31 23:59:59.999999'), (2, '2024-02-29'), (3, '2024-03-01'), (4, NULL),
           (5, '2024-02-29 23:59:59.999999'), (6, '2024-03-02')""",
    )


def buckets(pg: Project) -> dict[str, list[int]]:
    return {prefix.name.removeprefix("at="): sorted_values(latest_parts(prefix)) for prefix in prefixes(pg.out)}


@pytest.mark.parametrize(
    "mode",
    [
        {},
        {"parallel": 2},
        {"format": "csv", "max_file_size": "1B"},
        {"mode": "incremental", "cursor_column": "id"},
        {"mode": "chunked", "chunk_column": "id", "chunk_size": 2, "parallel": 2},
        {"mode": "chunked", "chunk_column": "at", "chunk_by_days": 2, "chunk_checkpoint": True},
    ],
    ids=str,
)
def test_each_mode(pg: Project, mode: Json) -> None:
    pg.export("--reconcile", **EXPORT | mode)
    assert buckets(pg) == BY_DAY
    assert delivered(pg) == [1, 2, 3, 4, 5, 6]
    assert manifest(pg.out / "at=2024-03-01")["export_name"] == "t__2024-03-01"
    checked = pg.rivet("validate", "--format", "json").json()["exports"]
    assert [e["verification"]["passed"] for e in checked] == [True] * len(BY_DAY)


@pytest.mark.parametrize(
    ("granularity", "expected"),
    [
        ("month", {"1969-12": [1], "2024-02": [2, 5], "2024-03": [3, 6], NULLS: [4]}),
        ("year", {"1969": [1], "2024": [2, 3, 5, 6], NULLS: [4]}),
    ],
)
def test_granularity(pg: Project, granularity: str, expected: dict[str, list[int]]) -> None:
    pg.export(**EXPORT, partition_granularity=granularity)
    assert buckets(pg) == expected


def test_column_may_live_only_in_the_path(pg: Project) -> None:
    pg.export(**EXPORT, exclude_columns=["at"])
    assert read_part(globbed_parts(pg.out)[0]).column_names == ["id"]
    hive = duckdb.read_parquet(f"{pg.out}/*/*.parquet", hive_partitioning=True)
    assert sorted(hive.filter("\"at\" = '2024-02-29'").select("id").fetchall()) == [(2,), (5,)]


@pytest.mark.parametrize(
    "mode", [{}, {"mode": "incremental", "cursor_column": "id"}, {"mode": "chunked", "chunk_size": 250}], ids=str
)
def test_table_is_read_once_however_many_buckets(pg: Project, db: Database, mode: Json) -> None:
    db.execute(
        "CREATE TABLE wide (id int PRIMARY KEY, at date) WITH (autovacuum_enabled = false)",
        "INSERT INTO wide SELECT i, '2024-01-01'::date + i % 20 FROM generate_series(1, 1000) i",
        f"ALTER DATABASE {db.name} SET random_page_cost = 1",
    )
    pg.export(**EXPORT | mode | {"table": "wide"})
    assert len(prefixes(pg.out)) == 20
    statement = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'wide'"
    wait_until(lambda: not db.sessions() and db.column(statement)[0] >= 1000, "the server's statistics")
    assert db.column(statement)[0] < 1100


def test_incremental_run_touches_only_buckets_with_new_rows(pg: Project, db: Database) -> None:
    pg.export(**EXPORT, mode="incremental", cursor_column="id")
    db.execute("INSERT INTO t VALUES (7, '2024-03-01'), (8, '2025-01-01')")
    assert next_run(pg) == [7, 8]
    assert buckets(pg) == BY_DAY | {"2024-03-01": [7], "2025-01-01": [8]}


def test_bucket_that_lost_its_rows_gets_an_empty_manifest(pg: Project, db: Database) -> None:
    pg.export(**EXPORT)
    db.execute("UPDATE t SET at = '2024-03-02' WHERE id = 3")
    pg.run()
    assert buckets(pg) == BY_DAY | {"2024-03-01": [], "2024-03-02": [3, 6]}


def test_gate_judges_all_buckets_together(pg: Project) -> None:
    pg.export(code=3, **EXPORT, quality={"row_count_max": 5})
    assert delivered(pg) == []
    pg.export(**EXPORT, quality={"row_count_min": 6})
    assert buckets(pg) == BY_DAY


def test_repair_moves_a_row_between_buckets(pg: Project, db: Database) -> None:
    pg.export(**EXPORT, mode="chunked", chunk_size=2, chunk_checkpoint=True)
    db.execute("UPDATE t SET at = '2025-01-01' WHERE id = 3")
    pg.rivet("repair", "-e", "t", "--deep", "--execute")
    assert buckets(pg) == BY_DAY | {"2024-03-01": [], "2025-01-01": [3]}
    assert delivered(pg) == [1, 2, 3, 4, 5, 6]
    pg.rivet("validate")
