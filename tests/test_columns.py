"""Overrides, values that do not fit, column selection and meta columns."""

import struct
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa
import pytest
import xxhash
from support.outputs import Json, latest_parts, manifest, read_part, read_rows
from support.postgres import Database
from support.project import Project
from support.refusals import assert_refused

ID = UUID(int=2**127 + 5)


def test_overrides(pg: Project, db: Database) -> None:
    cases: list[tuple[str, str, pa.DataType, Any]] = [
        ("1.5::numeric", " Decimal(10,2) ", pa.decimal128(10, 2), Decimal("1.50")),
        ("7::int8", "smallint", pa.int16(), 7),
        ("7", "BIGINT", pa.int64(), 7),
        ("1", "boolean", pa.bool_(), True),
        ("0.5::real", "double precision", pa.float64(), 0.5),
        ("'{1,2}'::int[]", "text", pa.string(), "{1,2}"),
        ("interval '1 day'", "varchar", pa.string(), "1 day"),
        ("'{\"a\": 1}'::text", "jsonb", pa.json_(), '{"a": 1}'),
        (f"'{ID}'::text", "uuid", pa.uuid(), ID),
        (f"'\\x{ID.hex}'::bytea", "uuid", pa.uuid(), ID),
        ("'é'::text", "blob", pa.binary(), "é".encode()),
        ("'2024-02-29'::text", "date", pa.date32(), date(2024, 2, 29)),
        ("timestamp '2024-02-29'", "timestamptz", pa.timestamp("us", "UTC"), datetime(2024, 2, 29, tzinfo=UTC)),
        ("timestamp '2024-02-29'", "timestamp_ns", pa.timestamp("ns"), datetime(2024, 2, 29)),
    ]
    select = ", ".join(f"{case[0]} AS c{i}" for i, case in enumerate(cases))
    pg.export("--validate", query=f"SELECT {select}", columns={f"c{i}": case[1] for i, case in enumerate(cases)})
    table = read_part(latest_parts(pg.out)[0])
    assert [(column.type, column[0].as_py()) for column in table.columns] == [case[2:] for case in cases]


def test_a_qualified_override_wins(pg: Project, db: Database) -> None:
    db.execute("CREATE TABLE t AS SELECT 1 AS n")
    pg.export(table="public.t", columns={"n": "int8", "t.n": "text"})
    assert read_rows(latest_parts(pg.out)) == [{"n": "1"}]


@pytest.mark.parametrize(
    ("export", "phrases"),
    [
        ({"columns": {"id": "date", "seen": "int4"}}, ['"id" from int4 to date', '"seen" from timestamp to int4']),
        ({"columns": {"id": "decimal(80,2)"}}, ["rivet.yaml:", "76"]),
        ({"columns": {"sean": "text"}}, ['"sean"', 'did you mean "seen"']),
        ({"columns": {"other.id": "text"}}, ["other.id"]),
        ({"include_columns": ["idd"]}, ["include_columns", 'did you mean "id"']),
        ({"exclude_columns": ["id", "seen"]}, ["no columns"]),
        ({"include_columns": ["id"], "exclude_columns": ["seen"]}, ["include_columns", "exclude_columns"]),
        ({"exclude_columns": ["id"], "meta_columns": {"row_hash": ["id"]}}, ['"id"', "not exported"]),
    ],
)
def test_wrong_columns(pg: Project, db: Database, export: Json, phrases: list[str]) -> None:
    db.execute("CREATE TABLE t AS SELECT 1 AS id, localtimestamp AS seen")
    assert_refused(pg, pg.export(table="t", code=1, **export), *phrases)


@pytest.mark.parametrize(
    ("type", "text"),
    [
        ("numeric(5,2)", "NaN"),
        ("timestamptz", "-infinity"),
        ("date", "infinity"),
        ("time", "24:00:00"),
        ("int[]", "{{1,2},{3,4}}"),
    ],
)
def test_an_unfit_value_is_refused_with_a_line_that_mends_it(pg: Project, db: Database, type: str, text: str) -> None:
    db.execute(f"CREATE TABLE t (id int PRIMARY KEY, v {type})", f"INSERT INTO t VALUES (1, NULL), (42, '{text}')")
    result = pg.export(table="t", code=5)
    phrases = ["[RIVET_SOURCE_VALUE_UNREPRESENTABLE]", 'column "v"', text, 'id = "42"', '`columns: {"v": text}`']
    assert_refused(pg, result, *phrases)
    pg.export(table="t", columns={"v": "text"})
    assert read_rows(latest_parts(pg.out)) == [{"id": 1, "v": None}, {"id": 42, "v": text}]


@pytest.mark.parametrize(("value", "type"), [("40000", "int2"), ("1.005", "decimal(5,2)"), ("2", "bool")])
def test_an_override_never_rounds_or_wraps(pg: Project, value: str, type: str) -> None:
    assert_refused(pg, pg.export(query=f"SELECT {value} AS v", columns={"v": type}, code=5), value, type)


@pytest.mark.parametrize(("policy", "values"), [("null", [1, None, None]), ("clamp", [1, 32767, -32768])])
def test_on_unrepresentable_counts_what_it_replaces(pg: Project, policy: str, values: list[int | None]) -> None:
    query = "SELECT unnest('{1, 40000, -40000}'::int[]) AS v"
    result = pg.export("--validate", query=query, columns={"v": "int2"}, on_unrepresentable=policy)
    assert [row["v"] for row in read_rows(latest_parts(pg.out))] == values
    assert manifest(pg.out)["unrepresentable"] == {"policy": policy, "counts": {"v": 2}}
    assert pg.summaries()[0]["unrepresentable"] == {"v": 2}
    assert '2 in "v"' in result.stderr


@pytest.mark.parametrize("selection", [{"include_columns": ["id", "Name"]}, {"exclude_columns": ["secret"]}])
def test_a_column_that_is_left_out_is_never_computed(pg: Project, db: Database, selection: Json) -> None:
    db.execute("""CREATE VIEW t AS SELECT id, 1 / (id - 1) AS secret, 'a' AS "Name" FROM generate_series(1, 1) id""")
    pg.export(table="t", **selection)
    assert read_rows(latest_parts(pg.out)) == [{"id": 1, "Name": "a"}]


@pytest.mark.parametrize("query", ["SELECT 1 AS a, 2 AS a", "SELECT 1 AS _rivet_row_hash"])
def test_two_columns_of_one_name_are_refused(pg: Project, query: str) -> None:
    assert_refused(pg, pg.export(query=query, meta_columns={"row_hash": True}, code=1), "two columns", "AS")


def test_a_value_over_max_value_mb_fails_and_a_large_one_below_it_does_not(pg: Project) -> None:
    query = "SELECT repeat('x', 9 << 20) AS body"
    result = pg.export(query=query, tuning={"max_value_mb": 8}, code=None)
    assert result.code != 0
    assert_refused(pg, result, "[RIVET_VALUE_TOO_LARGE]", '"body"', "max_value_mb")
    pg.export("--validate", query=query)
    assert [len(row["body"]) for row in read_rows(latest_parts(pg.out))] == [9 << 20]


def row_hash(*cells: Any) -> int:
    def encode(cell: Any) -> bytes:
        if cell is None:
            return b"\0"
        body = b"".join(map(encode, cell)) if isinstance(cell, list) else cell.encode()
        return b"\1" + struct.pack("<I", len(cell if isinstance(cell, list) else body)) + body

    return int.from_bytes(xxhash.xxh3_128(b"".join(map(encode, cells))).digest()[8:], signed=True)


def test_meta_columns(pg: Project) -> None:
    query = "SELECT * FROM (VALUES ('a', 'b'), (NULL, '')) v (x, y)"
    pg.export("--validate", query=query, meta_columns={"row_hash": True, "exported_at": True})
    table, listed = read_part(latest_parts(pg.out)[0]), manifest(pg.out)
    assert [(field.name, field.type, field.nullable) for field in table.schema][2:] == [
        ("_rivet_exported_at", pa.timestamp("us", "UTC"), False),
        ("_rivet_row_hash", pa.int64(), False),
    ]
    assert table["_rivet_row_hash"].to_pylist() == [-7527003277948829337, -5099907639937407564]
    [exported_at] = set(table["_rivet_exported_at"].to_pylist())
    assert datetime.fromisoformat(listed["started_at"]) <= exported_at <= datetime.fromisoformat(listed["finished_at"])
    render = "xxh3-128-i64-arrow-display-us-v2"
    assert listed["row_hash"] == {"column": "_rivet_row_hash", "covered": True, "render": render}


def test_the_row_hash_covers_the_listed_columns_in_their_order(pg: Project) -> None:
    cells = {
        "true": "true",
        "-0.5::numeric(4,2)": "-0.50",
        "2::float8": "2.0",
        "1e16::float8": "1e16",
        "1.5e-7::real": "1.5e-7",
        "'\\xAB'::bytea": "ab",
        f"'{ID}'::uuid": ID.hex,
        "time '01:02:03.5'": "01:02:03.500",
        "timestamp '2024-03-09 01:02:03'": "2024-03-09T01:02:03",
        "timestamptz '2024-03-09 01:02:03.0001+01'": "2024-03-09T00:02:03.000100Z",
        "'{1,NULL}'::int[]": ["1", None],
    }
    select = ", ".join(f"{cell} AS c{i}" for i, cell in enumerate(cells))
    covered = [f"c{i}" for i in reversed(range(len(cells)))]
    pg.export(query=f"SELECT 1 AS ignored, {select}", meta_columns={"row_hash": covered})
    assert read_rows(latest_parts(pg.out))[0]["_rivet_row_hash"] == row_hash(*reversed(cells.values()))
    assert manifest(pg.out)["row_hash"]["covered"] == covered
