"""Every PostgreSQL type, as pyarrow, DuckDB and a CSV reader see it."""

import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.outputs import latest_parts, read_part, read_rows
from support.postgres import Database, scratch_database
from support.project import Project
from support.servers import server_setting


class Column(NamedTuple):
    postgres: str
    arrow: pa.DataType
    # The input text, the value in Parquet and the field in CSV.
    cells: list[tuple[str, Any, str]]


def integers(postgres: str, arrow: pa.DataType, *values: int) -> Column:
    return Column(postgres, arrow, [(str(value), value, str(value)) for value in values])


def decimals(postgres: str, arrow: pa.DataType, *texts: str) -> Column:
    return Column(postgres, arrow, [(text, Decimal(text), text) for text in texts])


def quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if not text or set(text) & set(',"\r\n') else text


def texts(postgres: str, *values: str, arrow: pa.DataType | None = None) -> Column:
    return Column(postgres, arrow or pa.string(), [(value, value, quoted(value)) for value in values])


def lists(postgres: str, element: pa.DataType, *cells: tuple[str, list[Any], str]) -> Column:
    return Column(postgres, pa.list_(element), [(text, value, quoted(field)) for text, value, field in cells])


def timestamps(postgres: str, zone: str, *values: str) -> Column:
    cells = [(value + zone, datetime.fromisoformat(value + zone), value + zone) for value in values]
    return Column(postgres, pa.timestamp("us", "UTC" if zone else None), cells)


ID = UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")
INF = float("inf")
# The last three are a repeated hour in Chicago, a skipped one, and a day that the Gregorian reform left out.
MOMENTS = [
    "0001-01-01T00:00:00.000000",
    "9999-12-31T23:59:59.999999",
    "1969-12-31T23:59:59.999999",
    "2023-11-05T01:30:00.000000",
    "2023-03-12T02:30:00.250000",
    "1582-10-07T12:00:00.000000",
]
COLUMNS = [
    Column("boolean", pa.bool_(), [("t", True, "true"), ("f", False, "false")]),
    integers("smallint", pa.int16(), -(2**15), 0, 2**15 - 1),
    integers("integer", pa.int32(), -(2**31), 0, 2**31 - 1),
    integers("bigint", pa.int64(), -(2**63), 2**53 + 1, 2**63 - 1),
    integers("oid", pa.int64(), 0, 2**32 - 1),
    integers("quantity", pa.int32(), 7),
    Column("real", pa.float32(), [("1.5", 1.5, "1.5"), ("-Infinity", -INF, "-inf"), ("2", 2.0, "2")]),
    Column(
        "double precision",
        pa.float64(),
        [("0.1", 0.1, "0.1"), ("NaN", INF - INF, "NaN"), ("-0", -0.0, "-0"), ("1e21", 1e21, "1" + "0" * 21)],
    ),
    decimals("numeric(4,0)", pa.decimal128(4, 0), "0", "-9999", "1000"),
    decimals("numeric(13,3)", pa.decimal128(13, 3), "-0.500", "0.001", "1000000000.010"),
    decimals("numeric(38,7)", pa.decimal128(38, 7), "9" * 31 + ".9999999", "-" + "9" * 31 + ".9999999", "0.0000000"),
    decimals("numeric(76,20)", pa.decimal256(76, 20), "-" + "9" * 56 + "." + "9" * 20),
    texts("numeric", "0.000000000000000000000000123", "-1" + "0" * 90, "1.500", "NaN", "Infinity"),
    texts("numeric(80,2)", "8" * 78 + ".25"),
    Column("date", pa.date32(), [(day[:10], date.fromisoformat(day[:10]), day[:10]) for day in MOMENTS]),
    Column("time", pa.time64("us"), [(t, time.fromisoformat(t), t) for t in ("00:00:00.000000", "23:59:59.999999")]),
    timestamps("timestamp", "", *MOMENTS),
    timestamps("timestamptz", "Z", *MOMENTS),
    texts("interval", "P1Y2M3DT4H5M6.500000S", "PT-1H-30M", "PT0S", "P-1M3D"),
    texts("text", "", 'a,"b"', "line\r\nbreak", "NULL", " é😀\\N "),
    texts("varchar(5)", "naïve"),
    Column("char(4)", pa.string(), [("ab", "ab  ", "ab  ")]),
    texts("name", "pg_class"),
    Column("bytea", pa.binary(), [("\\x00ff0a", b"\x00\xff\n", "00ff0a"), ("", b"", '""')]),
    texts("json", '{"b": 1,  "b": 1e400}', "null", arrow=pa.json_()),
    texts("jsonb", '{"n": 9007199254740993, "s": "<&>"}', "null", '""', arrow=pa.json_()),
    Column("uuid", pa.uuid(), [(str(ID).upper(), ID, str(ID))]),
    texts("mood", "so, so", "glad"),
    lists("int[]", pa.int32(), ("{1,NULL}", [1, None], "[1,null]"), ("{}", [], "[]"), ("[5:6]={1,2}", [1, 2], "[1,2]")),
    lists(
        "text[]", pa.string(), ('{"NULL",NULL,"","{a,\\"}"}', ["NULL", None, "", '{a,"}'], '["NULL",null,"","{a,\\"}"]')
    ),
    lists("uuid[]", pa.uuid(), (f"{{NULL,{ID}}}", [None, ID], f'[null,"{ID}"]')),
    lists("numeric(4,2)[]", pa.decimal128(4, 2), ("{1.5}", [Decimal("1.50")], "[1.50]")),
    lists("date[]", pa.date32(), ("{2024-02-29}", [date(2024, 2, 29)], '["2024-02-29"]')),
    lists("mood[]", pa.string(), ("{glad}", ["glad"], '["glad"]')),
    lists("inet[]", pa.string(), ("{192.0.2.1}", ["192.0.2.1"], '["192.0.2.1"]')),
    texts("inet", "192.0.2.1", "2001:db8::/32"),
    texts("cidr", "192.0.2.0/24"),
    texts("macaddr", "08:00:2b:01:02:03"),
    texts("money", "$1,234.50"),
    texts("timetz", "04:05:06.7+05:30"),
    texts("bit(3)", "010"),
    texts("varbit", "", "1"),
    texts("int8range", "[1,5)", "empty"),
    texts("tstzrange", '["2024-01-01 00:00:00+00",)'),
    texts("datemultirange", "{[2024-01-01,2024-02-01)}"),
    texts("tsvector", "'a':1 'b':2", ""),
    texts("point", "(0.1,-2)"),
    texts("polygon", "((0,0),(1,1),(1,0))"),
    texts("xml", "<a>b</a>"),
    texts("pg_lsn", "16/B374D848"),
    texts("pair", '(1,"x y")', "(,)"),
    texts('"char"', "x"),
]
HEIGHT = max(len(column.cells) for column in COLUMNS) + 1


def padded(values: list[Any], filler: Any = None) -> list[Any]:
    return values + [filler] * (HEIGHT - len(values))


def create_every_type(db: Database) -> None:
    """Each column is named after its type. The database's defaults are ones that Rivet must not follow."""
    names = ", ".join('"{}" {}'.format(c.postgres.replace('"', '""'), c.postgres) for c in COLUMNS)
    db.execute(
        "CREATE TYPE mood AS ENUM ('glad', 'so, so')",
        "CREATE TYPE pair AS (n int, s text)",
        "CREATE DOMAIN quantity AS integer CHECK (VALUE > 0)",
        f"CREATE TABLE t ({names})",
    )
    with db.connect() as connection, connection.cursor().copy("COPY t FROM STDIN") as copy:
        for row in zip(*(padded([cell[0] for cell in c.cells]) for c in COLUMNS), strict=True):
            copy.write_row(row)
    odd = ["timezone = 'America/Chicago'", "datestyle = 'German'", "intervalstyle = sql_standard"]
    db.execute(
        *(f"ALTER DATABASE {db.name} SET {s}" for s in [*odd, "extra_float_digits = -5", "bytea_output = escape"])
    )


def exactly(values: list[Any]) -> list[str]:
    """Tells -0.0 from 0.0 and 1.5 from 1.50, and makes NaN equal to itself."""
    return [repr(value.astimezone(UTC) if getattr(value, "tzinfo", None) else value) for value in values]


@pytest.mark.parametrize("server", ["RIVET_TEST_POSTGRES_URL", "RIVET_TEST_POSTGRES_OLD_URL"])
def test_every_type_in_parquet(project: Project, server: str) -> None:
    with scratch_database(server_setting(server)) as db:
        create_every_type(db)
        project.source = {"type": "postgres", "url": db.url}
        project.export("--validate", table="t")
    [part] = latest_parts(project.out)
    table = read_part(part)
    by_duckdb = duckdb.sql("FROM read_parquet(?)", params=[str(part)]).fetchall()
    assert table.column_names == [column.postgres for column in COLUMNS]
    for i, column in enumerate(COLUMNS):
        expected = exactly(padded([cell[1] for cell in column.cells]))
        assert (table.field(i).type, table.field(i).nullable) == (column.arrow, True), column.postgres
        assert exactly(table[i].to_pylist()) == expected, column.postgres
        # DuckDB reads a decimal of over 38 digits as a double.
        if not pa.types.is_decimal256(column.arrow):
            assert exactly([row[i] for row in by_duckdb]) == expected, column.postgres


def test_every_type_in_csv(pg: Project, db: Database) -> None:
    create_every_type(db)
    pg.export("--validate", table="t", format="csv")
    columns = [[quoted(c.postgres), *padded([cell[2] for cell in c.cells], "")] for c in COLUMNS]
    [part] = latest_parts(pg.out)
    assert part.read_bytes().decode() == "".join(",".join(line) + "\n" for line in zip(*columns, strict=True))


def test_logical_types_and_field_metadata(pg: Project, db: Database) -> None:
    create_every_type(db)
    pg.export(table="t")
    file = pq.ParquetFile(latest_parts(pg.out)[0])
    leaves = {leaf.path: json.loads(leaf.logical_type.to_json()) for leaf in file.schema}
    logical = {"json": "JSON", "uuid": "UUID", "mood": "String", "date": "Date", "int[].list.item": "None"}
    assert {name: leaves[name]["Type"] for name in logical} == logical
    assert [leaves[name]["isAdjustedToUTC"] for name in ("timestamp", "timestamptz")] == [False, True]

    def metadata(name: str, key: str) -> str:
        return str(file.schema_arrow.field(name).metadata.get(key.encode(), b"").decode())

    labels = {
        "bigint": ("exact", ""),
        "uuid": ("exact", "uuid"),
        "jsonb": ("logical_string", "json"),
        "mood": ("compatible", "enum"),
        "interval": ("compatible", "interval"),
        "int[]": ("compatible", ""),
    }
    assert {n: (metadata(n, "rivet.fidelity"), metadata(n, "rivet.logical_type")) for n in labels} == labels
    assert all(metadata(column.postgres, "rivet.native_type") for column in COLUMNS)


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_many_rows_equal_the_source(pg: Project, db: Database, format: str) -> None:
    db.execute(
        "SELECT setseed(0.5)",
        """CREATE TABLE t AS SELECT id, nullif(id % 7, 0) = 1 AS flag, hashint8extended(id, 1) AS big,
            (hashint4(id) / 1000.0)::numeric(12,3) AS amount, hashint4(id) / 7::float8 AS ratio,
            date '2000-01-01' + hashint4(id) % 40000 AS day,
            timestamp '2000-01-01' + hashint4(id) * interval '1.000001 s' AS at, md5(id::text)::uuid AS ref,
            CASE WHEN id % 11 > 0 THEN repeat(E'é,"\\n', id % 4) END AS few, repeat(md5(id::text), id % 9) AS many
        FROM generate_series(1, 12000) id""",
    )
    pg.export("--reconcile", table="t", format=format, tuning={"batch_size": 777})
    [part] = latest_parts(pg.out)
    source = db.query("SELECT * FROM t ORDER BY id")
    if format == "parquet":
        assert [tuple(row.values()) for row in read_rows([part])] == source
        assert duckdb.sql("FROM read_parquet(?)", params=[str(part)]).fetchall() == source
    else:
        reader = "FROM read_csv(?, allow_quoted_nulls = false, types = {amount: 'DECIMAL(12,3)', ref: 'UUID'})"
        assert duckdb.sql(reader, params=[str(part)]).fetchall() == source
        assert [(row["big"], row["few"]) for row in read_rows([part])] == [(row[2], row[8]) for row in source]
