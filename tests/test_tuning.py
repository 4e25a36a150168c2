"""Profiles, timeouts, the throttle and which errors are retried."""

import json
import time

import pytest
from support.gate import ALL_IDS, Gate
from support.outputs import Json, globbed_parts, latest_parts, read_rows, sorted_values
from support.postgres import Database
from support.project import Project
from support.refusals import assert_refused

SETTINGS = """SELECT current_setting('statement_timeout') AS statement, current_setting('lock_timeout') AS lock,
    current_setting('transaction_read_only') AS read_only, current_setting('TimeZone') AS zone"""


@pytest.mark.parametrize(
    ("source", "export", "expected"),
    [
        ({}, {}, ("balanced", 10000, "5min", "30s")),
        ({"environment": "local"}, {}, ("fast", 50000, "0", "0")),
        ({"environment": "local", "tuning": {"profile": "safe"}}, {}, ("safe", 2000, "2min", "10s")),
        ({"tuning": {"batch_size": 5, "lock_timeout_s": 7}}, {"batch_size": 6}, ("balanced", 6, "5min", "7s")),
    ],
)
def test_profiles(project: Project, db: Database, source: Json, export: Json, expected: tuple[object, ...]) -> None:
    project.source = {"type": "postgres", "url": db.url, **source}
    project.export(query=SETTINGS, tuning=export)
    [summary], [session] = project.summaries(), read_rows(latest_parts(project.out))
    assert (summary["tuning_profile"], summary["batch_size"], session["statement"], session["lock"]) == expected
    assert (session["read_only"], session["zone"]) == ("on", "UTC")


def test_the_throttle_pauses_for_each_batch(pg: Project) -> None:
    query = "SELECT clock_timestamp() AS at, repeat('x', 2000) FROM generate_series(1, 10000)"
    pg.export(query=query, tuning={"batch_size": 1000, "throttle_ms": 100})
    read = sorted_values(latest_parts(pg.out), "at")
    assert pg.summaries()[0]["duration_ms"] >= 1000
    # The pauses spare the server only if it has to wait for them too, after the few MiB that a plugin may run ahead.
    assert (read[-1] - read[0]).total_seconds() >= 0.5


def test_a_statement_timeout_is_not_retried(pg: Project, db: Database) -> None:
    result = pg.export(query="SELECT pg_sleep(600)", tuning={"statement_timeout_s": 1}, code=1)
    assert_refused(pg, result, "[RIVET_SOURCE_STATEMENT_TIMEOUT]", "statement_timeout_s")
    assert pg.summaries()[0]["retries"] == 0


def test_a_lock_timeout_is_transient(pg: Project, db: Database) -> None:
    db.execute("CREATE TABLE t (id int)")
    with db.connect(autocommit=False) as holder:
        holder.execute("LOCK TABLE t")
        result = pg.export(table="t", tuning={"lock_timeout_s": 1, "max_retries": 0}, code=2)
    assert_refused(pg, result, "[RIVET_SOURCE_LOCK_TIMEOUT]", "lock_timeout_s")


@pytest.mark.parametrize(
    ("condition", "code", "waits"),
    [
        ("deadlock_detected", 2, [20, 40, 80]),
        ("serialization_failure", 2, [20, 40, 80]),
        ("too_many_connections", 2, [20, 40, 80]),
        ("insufficient_privilege", 1, []),
        ("raise_exception", 1, []),
    ],
)
def test_retries_go_by_class(pg: Project, db: Database, condition: str, code: int, waits: list[int]) -> None:
    db.execute(f"CREATE FUNCTION fail() RETURNS int LANGUAGE plpgsql AS 'BEGIN RAISE {condition}; END'")
    started = time.monotonic()
    result = pg.export(query="SELECT fail()", tuning={"max_retries": 3, "retry_backoff_ms": 20}, code=code)
    assert time.monotonic() - started >= sum(waits) / 1000
    assert_refused(pg, result, condition)
    events = [
        entry["event"] for entry in json.loads(pg.state("SELECT * FROM run_journal")[0]["journal_json"])["entries"]
    ]
    assert [event["RetryAttempted"]["backoff_ms"] for event in events if "RetryAttempted" in event] == waits
    assert pg.summaries()[0]["retries"] == len(waits)


def test_a_lost_connection_restarts_the_snapshot(pg: Project, db: Database, gate: Gate) -> None:
    pg.configure({"table": "gated", "format": "csv", "max_file_size": "100KB", "tuning": {"batch_size": 500}})
    host = pg.start("run", "--reconcile")
    first = gate.reader()
    db.execute("DELETE FROM behind_gate WHERE id = 1", f"SELECT pg_terminate_backend({first})")
    gate.reader(other_than=first)
    gate.open()
    assert "retrying" in host.wait().stderr
    assert sorted_values(globbed_parts(pg.out)) == sorted_values(latest_parts(pg.out)) == ALL_IDS[1:]


@pytest.mark.parametrize(
    ("policy", "code", "warned"), [("warn", 0, True), ("auto_shrink", 0, False), ("fail", 1, True)]
)
def test_max_batch_memory(pg: Project, policy: str, code: int, warned: bool) -> None:
    query = "SELECT id, repeat('x', 1000) FROM generate_series(1, 5000) id"
    result = pg.export(query=query, tuning={"max_batch_memory_mb": 1, "on_batch_memory_exceeded": policy}, code=code)
    assert ("max_batch_memory_mb" in result.stderr) == warned
    assert len(sorted_values(globbed_parts(pg.out))) == (0 if code else 5000)
