"""chunk_checkpoint: attempts, resuming, and the state commands that show and forget it."""

import shutil
import signal

import pytest
from support.checks import chunks, cursor, delivered, events, next_run
from support.outputs import Json, globbed_parts, latest_parts, manifest, run_manifests, sorted_values
from support.postgres import Database
from support.project import Project
from support.traps import ALL_IDS, Trap

EXPORT = {"table": "trapped", "mode": "chunked", "chunk_column": "id", "chunk_size": 1000, "chunk_checkpoint": True}


@pytest.fixture
def trap(pg: Project, db: Database) -> Trap:
    pg.configure(EXPORT)
    return Trap(db)


@pytest.fixture
def unfinished(pg: Project, trap: Trap) -> Project:
    """A run has failed in its third chunk."""
    with trap.failing():
        pg.run(code=1)
    return pg


def column(pg: Project, name: str) -> list[object]:
    return [task[name] for task in chunks(pg)["tasks"]]


def test_failed_run_keeps_its_chunks_and_publishes_nothing(unfinished: Project) -> None:
    stored = chunks(unfinished)
    assert stored["status"] == "in_progress"
    assert [(t["status"], t["start_key"], t["end_key"], t["rows_written"]) for t in stored["tasks"][:3]] == [
        ("completed", "1", "1000", 1000),
        ("completed", "1001", "2000", 1000),
        ("failed", "2001", "3000", None),
    ]
    assert "the trap sprang" in stored["tasks"][2]["last_error"]
    assert [part.name for part in globbed_parts(unfinished.out)] == [t["file_name"] for t in stored["tasks"][:2]]
    assert not (unfinished.out / "manifest.json").exists() and not (unfinished.out / "_SUCCESS").exists()
    assert cursor(unfinished) is None
    (summary,) = unfinished.summaries()
    assert summary["resumable"] and summary["resume_command"].endswith("--export t --resume")


@pytest.mark.parametrize("flags", [[], ["--resume"], ["--resume", "--reconcile"]], ids=str)
def test_resume_reads_only_what_is_missing(unfinished: Project, flags: list[str]) -> None:
    run_id, kept = chunks(unfinished)["run_id"], globbed_parts(unfinished.out)
    result = unfinished.run(*flags)
    assert ("continuing the unfinished run" in result.stderr) == (not flags)
    assert delivered(unfinished) == ALL_IDS
    assert manifest(unfinished.out)["run_id"] == run_id and latest_parts(unfinished.out)[:2] == kept
    assert column(unfinished, "attempts")[:3] == [1, 1, 2]
    assert cursor(unfinished) == "3000"


def test_resume_takes_keys_added_since(unfinished: Project, db: Database) -> None:
    db.execute("INSERT INTO t VALUES (9000, now(), '')")
    unfinished.run()
    assert delivered(unfinished) == [*ALL_IDS, 9000]


def test_partly_counted_run_states_no_source_count(pg: Project, trap: Trap) -> None:
    with trap.failing():
        pg.run("--reconcile", code=1)
    pg.run()
    assert "source_row_count" not in manifest(pg.out)["source"]["extraction"]


@pytest.mark.parametrize(("sqlstate", "code", "attempts"), [("40001", 2, 3), ("P0001", 1, 1)])
def test_max_attempts_apply_to_transient_errors(
    pg: Project, trap: Trap, sqlstate: str, code: int, attempts: int
) -> None:
    with trap.failing(sqlstate):
        pg.export(code=code, **EXPORT, chunk_max_attempts=3)
    assert column(pg, "attempts")[:3] == [1, 1, attempts]
    assert len(events(pg, "ChunkFailed")) == attempts
    assert [retry["attempt"] for retry in events(pg, "RetryAttempted")] == list(range(1, attempts))
    pg.export(**EXPORT, chunk_max_attempts=1)
    assert delivered(pg) == ALL_IDS


def test_resume_needs_an_unfinished_run(pg: Project, trap: Trap) -> None:
    assert "no unfinished checkpointed run" in pg.run("--resume", code=1).stderr
    pg.run()
    assert "--force" in pg.run("--resume", code=5).stderr
    pg.run("--resume", "--force", code=1)
    assert next_run(pg) == ALL_IDS, "after a finished run the next is a full pass"


def test_resume_over_an_earlier_success_needs_force(pg: Project, trap: Trap) -> None:
    pg.run()
    good = manifest(pg.out)
    with trap.failing():
        pg.run(code=1)
    assert manifest(pg.out) == good
    pg.run("--resume", code=5)
    pg.run("--resume", "--force")
    assert sorted_values(latest_parts(pg.out)) == ALL_IDS
    assert delivered(pg) == sorted(ALL_IDS * 2)


@pytest.mark.parametrize(
    "change",
    [
        {"chunk_size": 500},
        {"table": "t"},
        {"format": "csv"},
        {"exclude_columns": ["payload"]},
        {"chunk_checkpoint": False},
    ],
    ids=str,
)
def test_changed_export_is_refused_until_reset(unfinished: Project, change: Json) -> None:
    assert "state reset-chunks -e t" in unfinished.export(code=5, **EXPORT | change).stderr
    unfinished.rivet("state", "reset-chunks", "-e", "t")
    assert globbed_parts(unfinished.out) == [] and chunks(unfinished) is None
    unfinished.run()
    assert delivered(unfinished) == ALL_IDS


@pytest.mark.parametrize("damage", ["flipped", "truncated", "missing"])
def test_damaged_part_is_exported_again(unfinished: Project, damage: str) -> None:
    part = globbed_parts(unfinished.out)[1]
    data = bytearray(part.read_bytes())
    data[100] ^= 1
    part.unlink() if damage == "missing" else part.write_bytes(data if damage == "flipped" else data[:50])
    assert "chunk 1 will be exported again" in unfinished.run("--resume").stderr
    assert delivered(unfinished) == ALL_IDS
    quarantined = [path.name for path in unfinished.out.glob("_quarantine/*/*")]
    assert quarantined == ([] if damage == "missing" else [part.name + ".quarantined"])
    logged = unfinished.rivet("state", "files", "--json").json()
    assert sorted(file["file_name"] for file in logged) == [p.name for p in globbed_parts(unfinished.out)]


def test_resume_after_the_destination_was_deleted(unfinished: Project) -> None:
    shutil.rmtree(unfinished.out)
    unfinished.run()
    assert delivered(unfinished) == ALL_IDS


def test_reset_of_stuck_checkpoints_spares_finished_runs(pg: Project, trap: Trap) -> None:
    pg.configure(EXPORT, EXPORT | {"name": "done", "table": "t", "destination": {"type": "local", "path": "done"}})
    with trap.failing():
        pg.run(code=1)
    pg.rivet("state", "reset-chunks", "--stuck-checkpoints")
    assert pg.state("SELECT export_name, status FROM chunk_run") == [{"export_name": "done", "status": "completed"}]
    assert globbed_parts(pg.out) == [] and [m["status"] for m in run_manifests(pg.out)] == ["failed"]
    pg.rivet("state", "reset-chunks", "-e", "done")
    assert sorted_values(latest_parts(pg.dir / "done")) == ALL_IDS


def test_state_reset_withdraws_a_run_that_began_after_the_cursor(pg: Project, db: Database) -> None:
    db.execute("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    pg.export(table="t", mode="chunked", chunk_by_key="id", keyset_incremental=True, chunk_checkpoint=True)
    db.execute("INSERT INTO t VALUES (2)")
    pg.run(fault="chunk-committed", code=-signal.SIGKILL)
    pg.rivet("state", "reset", "-e", "t")
    assert next_run(pg) == [1, 2]


def boundaries(pg: Project) -> dict[str, list[str]]:
    """The strategy, cursor and chunk of each boundary, as `state progression` prints them."""
    lines = [line.split() for line in pg.rivet("state", "progression").stdout.splitlines()[1:]]
    return {words[1]: words[2:5] for words in lines}


def test_progression(unfinished: Project) -> None:
    assert boundaries(unfinished) == {"committed": ["chunked", "-", "1"], "verified": ["-", "-", "-"]}
    unfinished.run()
    end = ["chunked", "3000", str(len(chunks(unfinished)["tasks"]) - 1)]
    assert boundaries(unfinished) == {"committed": end, "verified": ["-", "-", "-"]}
    unfinished.rivet("reconcile", "-e", "t")
    assert boundaries(unfinished) == {"committed": end, "verified": end}
    unfinished.rivet("state", "reset", "-e", "t")
    assert boundaries(unfinished) == {}


def test_journal_tells_the_run_in_order(pg: Project, trap: Trap) -> None:
    pg.export("--reconcile", **EXPORT | {"table": "t", "chunk_size": 2000})
    run_id, *lines = pg.rivet("journal", "-e", "t").stdout.splitlines()
    assert run_id == manifest(pg.out)["run_id"]
    assert [line.split()[1] for line in lines] == [
        "PlanResolved",
        *["ChunkStarted", "FileWritten", "ChunkCompleted"] * 2,
        "ReconciliationResult",
        "ValidationResult",
        "RunCompleted",
    ]
    assert [(e["file_name"], e["rows"]) for e in events(pg, "FileWritten")] == [
        (part["path"], part["rows"]) for part in manifest(pg.out)["parts"]
    ]
