"""`mode: full` on several connections, and `mode: chunked` over integers."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.outputs import Json, globbed_parts, latest_parts, manifest, read_rows, sorted_values
from support.postgres import Database
from support.processes import wait_until
from support.project import Project
from support.refusals import assert_refused


def ids_by_part(pg: Project, column: str = "id") -> list[list[int]]:
    return [sorted_values([part], column) for part in latest_parts(pg.out)]


@pytest.mark.parametrize("parallel", [1, 4])
def test_full_is_one_snapshot_under_a_writer(pg: Project, db: Database, parallel: int) -> None:
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, version int, pad text) WITH (fillfactor = 10)",
        "INSERT INTO t SELECT id, 0, repeat('x', 300) FROM generate_series(1, 4000) id",
    )
    # Each transaction moves rows from all over the table to one new version.
    moved = list(range(100, 4001, 100))
    done = threading.Event()

    def write() -> None:
        with db.connect() as connection:
            while not done.is_set():
                connection.execute("UPDATE t SET version = version + 1 WHERE id = ANY(%s)", [moved])

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            wait_until(lambda: db.column("SELECT max(version) FROM t")[0], "the first write")
            pg.export("--reconcile", table="t", parallel=parallel, tuning={"batch_size": 100, "throttle_ms": 5})
        finally:
            done.set()
        writer.result()
    parts = latest_parts(pg.out)
    assert len(parts) >= parallel
    assert sorted_values(parts) == list(range(1, 4001))
    assert len({row["version"] for row in read_rows(parts) if row["id"] in moved}) == 1


def test_full_says_when_it_cannot_share_a_snapshot(pg: Project) -> None:
    result = pg.export(query="SELECT generate_series(1, 3) AS id", parallel=4)
    assert "reading on one connection" in result.stderr
    assert ids_by_part(pg) == [[1, 2, 3]]
    assert [warning["rule"] for warning in pg.summaries()[0]["plan_warnings"]] == ["parallel"]


@pytest.mark.parametrize(
    ("settings", "sizes"),
    [
        ({"chunk_size": 10_000}, [10_000, 10_000, 4000]),
        ({"chunk_count": 4, "chunk_column": "id", "parallel": 3}, [6000] * 4),
        ({"chunk_size_memory_mb": 1}, [10_000, 10_000, 4000]),
        ({}, [24_000]),
    ],
)
def test_chunk_sizes(pg: Project, db: Database, settings: Json, sizes: list[int]) -> None:
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, pad text)",
        "INSERT INTO t SELECT id, repeat('x', 200) FROM generate_series(1, 24000) id",
        "ANALYZE t",
    )
    total = pg.export("--reconcile", "--json", table="t", mode="chunked", **settings).json()
    chunks = ids_by_part(pg)
    assert [len(chunk) for chunk in chunks] == sizes
    assert [id for chunk in chunks for id in chunk] == list(range(1, 24_001))
    for i, part in enumerate(latest_parts(pg.out)):
        assert re.fullmatch(rf"t_\d{{8}}_\d{{6}}_chunk{i}_[0-9a-f]{{16}}\.parquet", part.name)
    assert total["per_export"][0]["mode"] == manifest(pg.out)["source"]["extraction"]["strategy"] == "chunked"
    [cursor] = pg.rivet("state", "show", "--json").json()
    assert cursor.pop("last_run_at")
    assert cursor == {"export_name": "t", "cursor_column": "id", "last_cursor_value": "24000"}
    assert pg.state("SELECT last_cursor_value FROM export_state") == [{"last_cursor_value": "24000"}]


def test_a_chunk_over_max_file_size_has_numbered_parts(pg: Project) -> None:
    query = "SELECT generate_series(1000, 1999) AS id"
    pg.export(query=query, mode="chunked", chunk_column="id", chunk_count=2, format="csv", max_file_size="2KB")
    numbers = [re.findall(r"_chunk(\d)_[0-9a-f]{16}_p(\d)\.csv$", part.name)[0] for part in latest_parts(pg.out)]
    assert numbers == [("0", "0"), ("0", "1"), ("1", "0"), ("1", "1")]
    assert sorted_values(latest_parts(pg.out)) == list(range(1000, 2000))


@pytest.mark.parametrize("cut", [{"chunk_size": 2}, {"chunk_count": 3}, {"chunk_size": 2**63 - 1}])
@pytest.mark.parametrize(
    ("type", "keys"),
    [
        ("bigint", [-(2**63), -(2**63) + 1, 0, 2**63 - 2, 2**63 - 1]),
        ("smallint", [2**15 - 3, 2**15 - 2, 2**15 - 1]),
        ("integer", [-7, -7, -6, -1, 0, 0, 3, None, None]),
        ("integer", [None, None]),
    ],
)
def test_every_key_is_in_one_chunk(pg: Project, db: Database, type: str, keys: list[int | None], cut: Json) -> None:
    db.execute(f"CREATE TABLE t (id {type})")
    db.query("INSERT INTO t SELECT unnest(%s::int8[]) RETURNING 1", keys)
    pg.export("--reconcile", table="t", mode="chunked", chunk_column="id", parallel=2, **cut)
    assert sorted_values(globbed_parts(pg.out)) == keys


@pytest.mark.parametrize("mode", [{"mode": "chunked", "chunk_column": "id", "chunk_size": 70}, {"mode": "full"}])
def test_a_partitioned_table(pg: Project, db: Database, mode: Json) -> None:
    db.execute(
        "CREATE TABLE t (id int, shard int, twice int) PARTITION BY LIST (shard)",
        "CREATE TABLE nested PARTITION OF t FOR VALUES IN (0) PARTITION BY HASH (id)",
        *(f"CREATE TABLE nested{i} PARTITION OF nested FOR VALUES WITH (MODULUS 2, REMAINDER {i})" for i in (0, 1)),
        "CREATE TABLE reordered (twice int, dropped text, id int, shard int)",
        "ALTER TABLE reordered DROP dropped",
        "ALTER TABLE t ATTACH PARTITION reordered FOR VALUES IN (1)",
        "CREATE TABLE unused PARTITION OF t FOR VALUES IN (9)",
        "CREATE TABLE rest PARTITION OF t DEFAULT",
        "INSERT INTO t SELECT id, id % 4, 2 * id FROM generate_series(1, 2000) id",
    )
    pg.export("--reconcile", table="t", parallel=3, **mode)
    rows = sorted(tuple(row.values()) for row in read_rows(latest_parts(pg.out)))
    assert rows == db.query("SELECT * FROM t ORDER BY id")


def test_a_view_keeps_the_nulls_of_its_outer_join(pg: Project, db: Database) -> None:
    db.execute(
        "CREATE TABLE names (id int PRIMARY KEY, name text NOT NULL)",
        "INSERT INTO names VALUES (2, 'two')",
        "CREATE VIEW t AS SELECT n, id, name FROM generate_series(1, 3) n LEFT JOIN names ON id = n",
    )
    pg.export(table="t", mode="chunked", chunk_column="id")
    rows = sorted(tuple(row.values()) for row in read_rows(latest_parts(pg.out)))
    assert rows == [(1, None, None), (2, 2, "two"), (3, None, None)]


@pytest.mark.parametrize("table", ["My Schema.select", '"My Schema"."select"', "MY SCHEMA.SELECT"])
def test_odd_names_stay_names(pg: Project, db: Database, table: str) -> None:
    names = ['Key "1"', "from", "a.b", "Größe", "größe", "$1", "x'); --", "%s?"]
    columns = ", ".join('{} AS "{}"'.format(i, name.replace('"', '""')) for i, name in enumerate(names))
    db.execute('CREATE SCHEMA "My Schema"', f'CREATE TABLE "My Schema"."select" AS SELECT {columns}')
    pg.export("--reconcile", table=table, mode="chunked", chunk_column=names[0])
    assert read_rows(latest_parts(pg.out)) == [{name: i for i, name in enumerate(names)}]
    assert manifest(pg.out)["source"]["schema"] == "My Schema"


def test_two_tables_that_differ_by_case_need_quotes(pg: Project, db: Database) -> None:
    db.execute('CREATE TABLE "Users" AS SELECT 1 AS id', "CREATE TABLE users AS SELECT 2 AS id")
    assert_refused(pg, pg.export(table="users", code=1), "[RIVET_SOURCE_TABLE_AMBIGUOUS]", "double quotes")
    pg.export(table='"Users"')
    assert ids_by_part(pg) == [[1]]


def test_chunked_without_a_key_names_the_ways_out(pg: Project, db: Database) -> None:
    db.execute("CREATE TABLE t (id int UNIQUE)")
    assert_refused(pg, pg.export(table="t", mode="chunked", code=1), "chunk_column", "mode: full")


def test_a_failed_chunk_withdraws_the_others(pg: Project) -> None:
    query = "SELECT id, 1 / (95 - id) AS share FROM generate_series(1, 100) id"
    result = pg.export(query=query, mode="chunked", chunk_column="id", chunk_size=10, parallel=3, code=1)
    assert_refused(pg, result, "division by zero")
