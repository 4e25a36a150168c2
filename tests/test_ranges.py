"""Time windows, keysets and every other way to cut a table cover each row once."""

from datetime import datetime, timedelta

import pytest
from support.checks import chunks, cursor, delivered, next_run
from support.outputs import Json, manifest
from support.postgres import Database
from support.project import Project

CHUNKED = {"table": "t", "mode": "chunked"}


def part_rows(pg: Project) -> list[int]:
    return [part["rows"] for part in manifest(pg.out)["parts"]]


@pytest.mark.parametrize(
    ("value", "export"),
    [
        ("at", {}),
        ("at AT TIME ZONE 'UTC'", {}),
        ("(at AT TIME ZONE 'UTC')::date", {}),
        ("floor(extract(epoch FROM at))::bigint", {"time_column_type": "unix"}),
        ("extract(epoch FROM at)::float8", {"time_column_type": "unix"}),
    ],
)
def test_time_window_starts_at_midnight_utc(pg: Project, db: Database, value: str, export: Json) -> None:
    db.execute(
        f"ALTER DATABASE {db.name} SET TimeZone = 'Pacific/Kiritimati'",
        f"""CREATE TABLE t AS SELECT at, {value} AS c FROM (
            SELECT date_trunc('day', now()) + day * interval '1 day' - early * interval '1 millisecond' AS at
            FROM generate_series(-4, 4) day, generate_series(0, 1) early UNION ALL SELECT NULL) instants""",
    )
    pg.export("--reconcile", table="t", mode="time_window", time_column="c", days_window=2, **export)
    started = datetime.fromisoformat(manifest(pg.out)["started_at"])
    start = started.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=2)
    assert delivered(pg, "at") == db.column("SELECT at FROM t WHERE at >= %s ORDER BY at", start)
    assert cursor(pg) is None


def test_time_column_must_match_its_declared_type(pg: Project, db: Database) -> None:
    db.execute("CREATE TABLE t (c bigint)")
    error = pg.export(code=1, table="t", mode="time_window", time_column="c", days_window=2).stderr
    assert "time_column_type: unix" in error


ODD_TEXTS = "(ARRAY['', ' ', 'a', 'B', 'é', 'Z''', '\\', '_%', 'ß', '😀'])[i % 10 + 1] || repeat('x', i / 10)"


@pytest.mark.parametrize(
    ("key_type", "key"),
    [
        ("uuid", "md5(i::text)::uuid"),
        ('text COLLATE "C"', ODD_TEXTS),
        ('text COLLATE "sv-x-icu"', ODD_TEXTS),
        ("text COLLATE numbers_blind_to_case", "(ARRAY['k', 'K'])[i % 2 + 1] || i"),
        ("char(8)", "i::text"),
        ("bytea", "int8send(i * 72057594037927935 - 3602879701896396750)"),
        ("bigint", "CASE WHEN i < 50 THEN -9223372036854775807 - 1 + i ELSE 9223372036854775807 - 99 + i END"),
        ("numeric(38, 10)", "1e27 + i * 1e-10"),
        ("float8", "CASE i WHEN 0 THEN 'NaN' WHEN 1 THEN '-Infinity'::float8 ELSE 1 + i * 2.3e-16::float8 END"),
        ("real", "i / 10.0"),
        ("date", "'0001-02-01'::date - i"),
        ("timestamptz", "'2020-01-01'::timestamptz + i * interval '1 microsecond'"),
    ],
)
def test_keyset(pg: Project, db: Database, key_type: str, key: str) -> None:
    db.execute(
        "CREATE COLLATION numbers_blind_to_case (provider = icu, locale = 'und-u-kn-ks-level1', deterministic = false)",
        f"CREATE TABLE t (id int, k {key_type} PRIMARY KEY)",
        f"INSERT INTO t SELECT i, {key} FROM generate_series(0, 99) i ORDER BY md5(i::text)",
    )
    pg.export("--reconcile", **CHUNKED, chunk_by_key="k", chunk_size=30, parallel=2)
    assert delivered(pg) == list(range(100))
    assert part_rows(pg) == [30, 30, 30, 10]


def test_keys_that_a_collation_calls_equal_stay_together(pg: Project, db: Database) -> None:
    db.execute(
        "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
        "CREATE TABLE t (id serial, k text COLLATE blind)",
        "INSERT INTO t (k) SELECT unnest(ARRAY['a', 'A', 'á', 'b', 'B', 'c', 'C', 'ç', NULL])",
    )
    pg.export(**CHUNKED, chunk_column="k", chunk_size=2)
    assert delivered(pg) == list(range(1, 10))
    assert part_rows(pg) == [3, 2, 3, 1]


def test_composite_primary_key(pg: Project, db: Database) -> None:
    db.execute(
        'CREATE TABLE t (id int, a text COLLATE "en-x-icu", b date, c int, PRIMARY KEY (c, a, b))',
        """INSERT INTO t SELECT i, (ARRAY['a', 'B', 'c, d'])[i % 3 + 1], '2020-01-01'::date + i / 6, i % 2
           FROM generate_series(0, 99) i""",
    )
    pg.export("--reconcile", **CHUNKED, chunk_size=30, chunk_checkpoint=True)
    assert delivered(pg) == list(range(100))
    assert part_rows(pg) == [30, 30, 30, 10]
    pg.rivet("reconcile", "-e", "t", "--deep")


def test_keyset_needs_a_unique_key(pg: Project, db: Database) -> None:
    db.execute("CREATE TABLE t (k int UNIQUE)")
    assert "NOT NULL column with a unique index" in pg.export(code=1, **CHUNKED, chunk_by_key="k").stderr


@pytest.mark.parametrize("checkpoint", [False, True])
def test_keyset_incremental(pg: Project, db: Database, checkpoint: bool) -> None:
    db.execute("CREATE TABLE t (id int PRIMARY KEY)")
    export = CHUNKED | {"chunk_by_key": "id", "chunk_size": 2, "chunk_checkpoint": checkpoint}
    pg.configure(export | {"keyset_incremental": True})
    assert next_run(pg) == []
    db.execute("INSERT INTO t SELECT generate_series(1, 5)")
    assert next_run(pg) == [1, 2, 3, 4, 5]
    assert next_run(pg) == []
    db.execute("INSERT INTO t SELECT generate_series(6, 8)")
    assert next_run(pg, "--reconcile") == [6, 7, 8]
    assert cursor(pg) == "8"
    pg.configure(export)
    assert next_run(pg) == list(range(1, 9))


@pytest.mark.parametrize("key_type", ["date", "timestamp", "timestamptz"])
def test_by_days(pg: Project, db: Database, key_type: str) -> None:
    db.execute(
        f"ALTER DATABASE {db.name} SET TimeZone = 'America/Los_Angeles'",
        f"CREATE TABLE t (id serial, k {key_type})",
        f"""INSERT INTO t (k) SELECT unnest('{{-infinity, 2020-03-07 05:00, 2020-03-08 23:59:59.999999, 2020-03-09,
            2020-03-10 12:00, 9999-12-31, infinity, NULL}}'::{key_type}[])""",
    )
    pg.export("--reconcile", **CHUNKED, chunk_column="k", chunk_by_days=2, include_columns=["id"])
    assert delivered(pg) == list(range(1, 9))
    assert part_rows(pg) == [1, 2, 2, 1, 1, 1]


def test_dense_chunks_have_equal_rows(pg: Project, db: Database) -> None:
    db.execute("CREATE TABLE t AS SELECT i AS id, i::bigint * i * i * i AS k FROM generate_series(1, 1000) i")
    pg.export(**CHUNKED, chunk_column="k", chunk_dense=True, chunk_size=250)
    assert delivered(pg) == list(range(1, 1001))
    assert part_rows(pg) == [250] * 4


KEYS = {
    "sparse": "i * 1000000000000000",
    "skewed": "CASE WHEN i % 10 = 0 THEN i * i ELSE 5 END",
    "some-null": "CASE WHEN i % 3 > 0 THEN 50 - i END",
    "all-null": "NULL",
    "extreme": "(ARRAY[-9223372036854775807 - 1, -1, 0, 9223372036854775807])[i % 4 + 1]",
}


@pytest.mark.parametrize(
    "cut", [{"chunk_size": 20}, {"chunk_count": 3}, {"chunk_dense": True, "chunk_size": 20}], ids=str
)
@pytest.mark.parametrize("keys", KEYS)
def test_awkward_keys(pg: Project, db: Database, keys: str, cut: Json) -> None:
    db.execute(f"CREATE TABLE t AS SELECT i AS id, ({KEYS[keys]})::bigint AS k FROM generate_series(1, 100) i")
    pg.export("--reconcile", **CHUNKED, chunk_column="k", chunk_checkpoint=True, parallel=2, **cut)
    assert delivered(pg) == list(range(1, 101))
    assert len(chunks(pg)["tasks"]) <= 7, "empty stretches cost nothing"
