"""Quality, drift and count gates come before publishing; caps and pacing keep a run in bounds."""

import signal

import pytest
from support.checks import cursor, delivered, events, next_run, snapshot
from support.outputs import Json, run_manifests
from support.postgres import Database
from support.processes import wait_until
from support.project import Project
from support.traps import ALL_IDS, Trap

MODES: dict[str, Json] = {
    "full": {"parallel": 2},
    "incremental": {"mode": "incremental", "cursor_column": "id"},
    "chunked": {"mode": "chunked", "chunk_size": 4, "parallel": 2},
    "checkpoint": {"mode": "chunked", "chunk_by_key": "id", "chunk_size": 4, "chunk_checkpoint": True},
}
GATES: list[tuple[Json, int, str]] = [
    ({"quality": {"row_count_min": 21}}, 3, "fewer than row_count_min 21"),
    ({"quality": {"row_count_max": 9}}, 3, "more than row_count_max 9"),
    ({"quality": {"null_ratio_max": {"note": 0.01}}}, 3, 'column "note" is NULL in 1 of'),
    ({"quality": {"unique_columns": ["id", "code"]}}, 3, 'column "code" of unique_columns has 1 duplicate'),
    ({"on_schema_drift": "fail", "columns": {"code": "int64"}}, 4, '"code" went from'),
]


@pytest.fixture
def table(db: Database) -> None:
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, code int, note text)",
        "INSERT INTO t SELECT i, i, 'four' FROM generate_series(1, 10) i",
    )


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.usefixtures("table")
def test_failed_gate_changes_nothing(pg: Project, db: Database, mode: str) -> None:
    export = {"table": "t"} | MODES[mode]
    pg.export(**export)
    db.execute(
        "INSERT INTO t SELECT i, i, 'four' FROM generate_series(11, 19) i", "INSERT INTO t VALUES (20, 11, NULL)"
    )

    def observed() -> object:
        return snapshot(pg.out), cursor(pg), pg.state("SELECT * FROM file_log"), pg.state("SELECT * FROM export_schema")

    before = observed()
    for gate, code, message in GATES:
        assert message in pg.export(code=code, **export | gate).stderr
        assert observed() == before
        assert (run_manifests(pg.out)[-1]["status"], run_manifests(pg.out)[-1]["parts"]) == ("failed", [])
        assert not pg.summaries()[-1]["resumable"]
    pg.configure(export)
    assert next_run(pg) == list(range(11 if mode == "incremental" else 1, 21))


@pytest.mark.usefixtures("table")
def test_gates_pass_at_their_limits(pg: Project, db: Database) -> None:
    db.execute("UPDATE t SET code = NULL WHERE id <= 2")
    quality = {"row_count_min": 10, "row_count_max": 10, "null_ratio_max": {"code": 0.2}, "unique_columns": ["code"]}
    pg.export(table="t", **MODES["checkpoint"], quality=quality)
    assert pg.state("SELECT quality_passed FROM export_metrics") == [{"quality_passed": 1}]


@pytest.mark.usefixtures("table")
def test_gates_judge_the_chunks_of_an_earlier_attempt_too(pg: Project, db: Database) -> None:
    db.execute("UPDATE t SET code = 1 WHERE id = 10")
    pg.configure({"table": "t", "quality": {"row_count_max": 9, "unique_columns": ["code"]}} | MODES["checkpoint"])
    pg.run(fault="chunk-committed:2", code=-signal.SIGKILL)
    pg.run(code=3)
    assert len(events(pg, "QualityIssue")) == 2
    assert delivered(pg) == []


@pytest.mark.usefixtures("table")
def test_unique_max_entries_stops_tracking_with_a_warning(pg: Project, db: Database) -> None:
    db.execute("INSERT INTO t VALUES (11, 1)")
    result = pg.export(table="t", quality={"unique_columns": ["code"], "unique_max_entries": 5})
    assert "stopped at unique_max_entries" in result.stderr


def test_count_gate(pg: Project) -> None:
    pg.configure({"query": "SELECT generate_series(1, (random() * 1e5)::int) AS id"})
    # Two evaluations agree once in about 100,000 times, and then the run is right to pass.
    for _ in range(3):
        before = snapshot(pg.out)
        result = pg.run("--reconcile", code=None)
        if result.code != 0:
            break
    assert result.code == 3 and "RIVET_RECONCILE_MISMATCH" in result.stderr
    assert snapshot(pg.out) == before


def test_count_is_taken_in_the_snapshot_of_the_read(pg: Project, db: Database) -> None:
    trap = Trap(db)
    pg.configure({"table": "trapped"})
    with trap.stalling():
        host = pg.start("run", "--reconcile")
        trap.stalled_session()
        db.execute("DELETE FROM t WHERE id % 2 = 1")
    host.wait()
    assert delivered(pg) == ALL_IDS
    assert events(pg, "ReconciliationResult") == [{"source_count": 3000, "exported_rows": 3000, "matched": True}]


@pytest.mark.parametrize("policy", ["warn", "continue"])
@pytest.mark.usefixtures("table")
def test_schema_drift_is_stored(pg: Project, db: Database, policy: str) -> None:
    pg.export(table="t", on_schema_drift=policy)
    db.execute("ALTER TABLE t DROP note, ADD extra date, ALTER code TYPE bigint")
    assert ("schema drift" in pg.run().stderr) == (policy == "warn")
    (change,) = pg.summaries()[-1]["schema_changes"]
    assert (change["added"], change["removed"], change["type_changed"][0][0]) == (["extra"], ["note"], "code")
    assert events(pg, "SchemaChanged") == [change]
    pg.export(table="t", on_schema_drift="fail")


@pytest.mark.usefixtures("table")
def test_shape_drift(pg: Project, db: Database) -> None:
    pg.export(table="t")
    for length, export, warns in [
        (8, {}, False),
        (17, {}, True),
        (17, {}, False),
        (99, {"shape_drift_warn_factor": 0}, False),
    ]:
        db.execute(f"UPDATE t SET note = repeat('x', {length}) WHERE id = 1")
        pg.export(table="t", **export)
        expected = ['shape drift: the longest value of column "note" grew from 8 to 17 bytes'] if warns else []
        assert [warning["message"] for warning in events(pg, "Warning")] == expected


WIDE_ROWS = "SELECT i AS id, repeat('x', 4000) AS payload FROM generate_series(1, 2000) i"


@pytest.mark.parametrize(
    ("policy", "code", "complains"), [("warn", 0, True), ("fail", 1, True), ("auto_shrink", 0, False)]
)
def test_batch_memory_cap(pg: Project, policy: str, code: int, complains: bool) -> None:
    tuning = {"max_batch_memory_mb": 1, "on_batch_memory_exceeded": policy}
    assert ("max_batch_memory_mb" in pg.export(code=code, query=WIDE_ROWS, tuning=tuning).stderr) == complains
    assert delivered(pg) == ([] if code else list(range(1, 2001)))


def test_batch_within_the_cap_passes(pg: Project) -> None:
    pg.export(query=WIDE_ROWS, tuning={"batch_size": 100, "max_batch_memory_mb": 1, "on_batch_memory_exceeded": "fail"})
    assert len(delivered(pg)) == 2000


def test_value_cap(pg: Project) -> None:
    query = "SELECT i AS id, repeat('x', 1048575 + i) AS payload FROM generate_series(1, 2) i"
    error = pg.export(code=1, query=query, tuning={"max_value_mb": 1}).stderr
    assert "RIVET_VALUE_TOO_LARGE" in error and "payload" in error
    assert delivered(pg) == []
    pg.export(query=query + " WHERE i = 1", tuning={"max_value_mb": 1})
    pg.export(query=query, tuning={"max_value_mb": 0})
    assert delivered(pg) == [1, 1, 2]


def test_memory_threshold_pauses_and_still_ends(pg: Project) -> None:
    result = pg.export(query=WIDE_ROWS, tuning={"batch_size": 1000, "memory_threshold_mb": 1})
    assert "above memory_threshold_mb" in result.stderr
    assert len(delivered(pg)) == 2000


def test_adaptive_drops_workers_under_pressure(pg: Project, db: Database) -> None:
    trap = Trap(db)
    tuning = {"adaptive": True, "min_parallel": 2, "batch_size": 50}
    pg.configure(
        {
            "table": "trapped",
            "mode": "chunked",
            "chunk_column": "id",
            "chunk_size": 500,
            "parallel": 3,
            "tuning": tuning,
        }
    )
    with trap.stalling():
        host = pg.start("run", env={"RIVET_LOG": "info"})
        trap.stalled_session()
        wait_until(lambda: db.execute("CHECKPOINT") or "workers" in host.stderr(), "a worker to be dropped")
    host.wait()
    adjustments = events(pg, "ParallelismAdjusted")
    assert (adjustments[0]["from"], min(a["to"] for a in adjustments)) == (3, 2)
    assert delivered(pg) == ALL_IDS
