"""MySQL and MariaDB through the command line. Both servers are at UTC+05:30."""

import datetime as dt
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import pytest
from support.mysql import MySQL, scratch_mysql
from support.outputs import globbed_parts, latest_parts, read_rows, sorted_values
from support.processes import wait_until
from support.project import Project
from support.servers import server_setting

ROWS = 100
EVERY_ROW = list(range(ROWS))


@pytest.fixture(params=["MYSQL", "MARIADB"])
def my(request: pytest.FixtureRequest, project: Project) -> Iterator[MySQL]:
    """The database that `project` reads. Row n of its table t was changed n and a half hours ago."""
    with scratch_mysql(server_setting(f"RIVET_TEST_{request.param}_URL")) as db:
        project.source = {"type": "mysql", "url": db.url, "environment": "local", "tuning": {"retry_backoff_ms": 1}}
        db.execute(
            """CREATE TABLE t (n int PRIMARY KEY, sparse bigint, big bigint unsigned NOT NULL UNIQUE,
                code varchar(9) COLLATE utf8mb4_general_ci NOT NULL UNIQUE, ref binary(16) NOT NULL UNIQUE,
                changed timestamp NULL)""",
            f"""INSERT INTO t WITH RECURSIVE s (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < {ROWS - 1})
                SELECT n, nullif(n, 7) + n % 2 * 700000000000000000, 18446744073709551615 - n,
                    concat(elt(1 + n % 3, 'a', 'B', 'é'), n), unhex(md5(n)), now() - INTERVAL n * 60 + 30 MINUTE
                FROM s""",
        )
        yield db


@pytest.mark.parametrize(
    "export",
    [
        {"mode": "full", "parallel": 2},
        {"mode": "chunked", "chunk_column": "sparse", "chunk_size": 30, "parallel": 2},
        {"mode": "chunked", "chunk_column": "changed", "chunk_by_days": 1},
        *({"mode": "chunked", "chunk_by_key": key, "chunk_size": 30} for key in ("big", "code", "ref")),
    ],
    ids=lambda export: "-".join(map(str, export.values())),
)
def test_whole_table(project: Project, my: MySQL, export: dict[str, Any]) -> None:
    project.export("--validate", "--reconcile", table="t", **export)
    assert sorted_values(latest_parts(project.out), "n") == EVERY_ROW


def test_incremental(project: Project, my: MySQL) -> None:
    my.execute("UPDATE t SET changed = 0 WHERE n = 50", "UPDATE t SET changed = NULL WHERE n = 51")
    project.export(
        query="SELECT n, changed FROM t", mode="incremental", cursor_column="changed", on_unrepresentable="clamp"
    )
    my.execute(f"INSERT INTO t SELECT {ROWS}, 0, 0, 'tie', '', max(changed) FROM t")
    project.run()
    project.run()
    assert sorted_values(globbed_parts(project.out), "n") == [*EVERY_ROW, ROWS]


def test_time_window(project: Project, my: MySQL) -> None:
    project.export(table="t", mode="time_window", time_column="changed", days_window=2)
    midnight = dt.datetime.now(dt.UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    start = midnight - dt.timedelta(days=2)
    want = my.column(f"SELECT n FROM t WHERE changed >= '{start:%F}' ORDER BY n")
    assert sorted_values(latest_parts(project.out), "n") == want


def test_values(project: Project, my: MySQL) -> None:
    my.execute(
        """CREATE TABLE v (at timestamp(6) NULL, wall datetime, big bigint unsigned, price decimal(40,2), flag bool,
            ratio float, raw blob, doc json, size enum('s', 'm'), day date)""",
        """INSERT INTO v VALUES ('2024-02-29 23:00:00.000001', '2024-02-29 23:00:00', 18446744073709551615, -0.01, 1,
            8388607.5, x'ff00', '[1]', 'm', 0)""",
    )
    refusal = project.export(table="v", code=5).stderr
    assert '"0000-00-00"' in refusal and not globbed_parts(project.out)
    project.export(table="v", columns={"day": "text"})
    assert read_rows(latest_parts(project.out)) == [
        {
            "at": dt.datetime(2024, 2, 29, 23, 0, 0, 1, dt.UTC),
            "wall": dt.datetime(2024, 2, 29, 23),
            "big": 2**64 - 1,
            "price": Decimal("-0.01"),
            "flag": True,
            "ratio": 8388607.5,
            "raw": b"\xff\x00",
            "doc": "[1]",
            "size": "m",
            "day": "0000-00-00",
        }
    ]


@pytest.mark.parametrize(
    "export", [{}, {"mode": "chunked", "chunk_column": "n", "chunk_size": 40}], ids=["full", "chunked"]
)
def test_killed_connection_is_retried(project: Project, my: MySQL, export: dict[str, Any]) -> None:
    # Megabytes of rows are on their way when row 70 stops the read, and the retry finds the gate open.
    my.execute("CREATE TABLE gate AS SELECT 600 AS seconds")
    nap = "IF(n = 70, SLEEP((SELECT seconds FROM gate)), 0)"
    project.configure({"query": f"SELECT n, repeat('x', 100000) AS filler, {nap} AS nap FROM t", **export})
    host = project.start("run")
    [session] = wait_until(lambda: my.sessions("STATE = 'User sleep'"), "the read to reach the gate")
    my.execute("UPDATE gate SET seconds = 0", f"KILL {session}")
    host.wait()
    assert sorted_values(globbed_parts(project.out), "n") == EVERY_ROW


def test_killed_host_ends_its_query(project: Project, my: MySQL) -> None:
    project.configure({"query": "SELECT BENCHMARK(20000000000, MD5('busy')) AS work"})
    host = project.start("run")
    wait_until(lambda: my.sessions("INFO LIKE '%BENCHMARK%' AND COMMAND = 'Execute'"), "the query to start")
    host.process.kill()
    wait_until(lambda: not my.sessions("INFO LIKE '%BENCHMARK%'"), "the query to end")
