"""Each row still arrives once through a pooler, a lost connection or server, a full disk and a rival run."""

import contextlib
import functools
import resource
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psycopg
import pytest
from support.checks import PARTITIONED, cursor, delivered, events, next_run, settled_parts
from support.outputs import Json, committed_parts, run_manifests, sorted_values
from support.postgres import Database
from support.processes import TIMEOUT_S, wait_until
from support.project import Project
from support.servers import server_setting
from support.traps import ALL_IDS, Trap

CHUNKED = {"mode": "chunked", "chunk_column": "id", "chunk_size": 1000}
MODES: dict[str, Json] = {
    "full": {"max_file_size": "20KB"},
    "partitioned": {"partition_by": "updated_at", "destination": PARTITIONED},
    "incremental": {"mode": "incremental", "cursor_column": "updated_at", "cursor_lookback": "1d"},
    "chunked": CHUNKED | {"parallel": 2},
    "checkpoint": CHUNKED | {"chunk_checkpoint": True},
}
PATIENT = {"batch_size": 200, "max_retries": 20, "retry_backoff_ms": 20}


@pytest.fixture
def trap(db: Database) -> Trap:
    return Trap(db)


@pytest.mark.parametrize("mode", MODES)
def test_dropped_connection(pg: Project, db: Database, trap: Trap, mode: str) -> None:
    pg.configure({"table": "trapped", "tuning": PATIENT, "quality": {"unique_columns": ["id"]}} | MODES[mode])
    with trap.stalling():
        host = pg.start("run", "--reconcile")
        db.query("SELECT pg_terminate_backend(%s, 60000)", trap.stalled_session())
    host.wait()
    assert len(events(pg, "RetryAttempted")) == 1
    assert delivered(pg) == ALL_IDS
    if mode == "incremental":
        assert next_run(pg) == []


def test_retry_still_knows_which_rows_were_delivered(pg: Project, db: Database, trap: Trap) -> None:
    pg.export(table="trapped", tuning=PATIENT, **MODES["incremental"])
    db.execute("INSERT INTO t VALUES (3001, '2020-01-03 03:00', '')")
    with trap.stalling():
        host = pg.start("run")
        db.query("SELECT pg_terminate_backend(%s, 60000)", trap.stalled_session())
    host.wait()
    pg.run()
    assert delivered(pg) == [*ALL_IDS, 3001]


def test_server_restart(pg: Project, db: Database, trap: Trap, tmp_path: Path) -> None:
    restart = shlex.split(server_setting("RIVET_TEST_POSTGRES_RESTART"))
    with contextlib.ExitStack() as stack:
        projects = {
            mode: stack.enter_context(contextlib.closing(Project(tmp_path / mode, pg.source))) for mode in MODES
        }
        stack.enter_context(trap.stalling())
        hosts = []
        for mode, project in projects.items():
            project.configure({"table": "trapped", "tuning": PATIENT} | MODES[mode])
            hosts.append(project.start("run"))
        wait_until(lambda: len(db.sessions("wait_event = 'advisory'")) == len(MODES), "every read to stall")
        subprocess.run(restart, check=True, timeout=TIMEOUT_S, cwd="/")
        for host, project in zip(hosts, projects.values(), strict=True):
            assert "retrying" in host.wait().stderr
            assert delivered(project) == ALL_IDS


@contextlib.contextmanager
def little_space(directory: Path, size: int) -> Iterator[dict[str, Any]]:
    """Fills a small tmpfs until `size` bytes are free. Without the right to mount, limits the size of a file.

    Gives the options for a run that is to find the disk full. Afterwards `directory` holds what that run left.
    """
    disk = directory.with_name("disk")
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", disk], capture_output=True).returncode:
        yield {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}
        return
    try:
        directory.symlink_to(disk)
        yield {}
        directory.unlink()
        shutil.copytree(disk, directory)
    finally:
        subprocess.run(["umount", disk], check=True)


@pytest.mark.parametrize("mode", ["full", "partitioned", "incremental", "checkpoint"])
def test_full_disk(pg: Project, db: Database, trap: Trap, mode: str) -> None:
    db.execute("UPDATE t SET payload = repeat(payload, 4) WHERE id > 2000")
    pg.configure({"table": "t", "format": "csv"} | MODES[mode] | {"max_file_size": "1GB"})
    with little_space(pg.out, 3 << 20) as options:
        error = pg.run(code=1, **options).stderr
    assert "space" in error or "too large" in error
    assert list(pg.out.rglob("manifest.json")) == [] and list(pg.out.rglob(".*")) == [] and cursor(pg) is None
    pg.run()
    assert delivered(pg) == ALL_IDS


@pytest.mark.parametrize("mode", ["incremental", "checkpoint"])
def test_state_that_cannot_grow(pg: Project, trap: Trap, mode: str) -> None:
    """Whichever write to the state is the first to fail, nothing is lost or repeated."""
    pg.configure({"table": "t", "include_columns": ["id"]} | MODES[mode])
    pg.rivet("state", "reset", "-e", "t")
    for limit in range(32 << 10, 4 << 20, 24 << 10):
        limited = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (limit, limit))
        result = pg.run(code=None, preexec_fn=limited)
        if result.code == 0:
            break
        assert result.code == 1 and "RIVET_STATE_UNUSABLE" in result.stderr
    assert limit > 32 << 10 and result.code == 0
    assert delivered(pg) == ALL_IDS


def test_manifest_that_cannot_be_written_is_finished_by_the_next_run(pg: Project, trap: Trap) -> None:
    (pg.out / "manifest.json" / "in the way").mkdir(parents=True)
    pg.export(code=1, table="t")
    shutil.rmtree(pg.out / "manifest.json")
    pg.run()
    assert delivered(pg) == ALL_IDS


@pytest.mark.parametrize("mode", ["full", "incremental", "checkpoint"])
def test_runs_started_together_take_turns(pg: Project, trap: Trap, mode: str) -> None:
    pg.configure({"table": "t"} | MODES[mode])
    for host in [pg.start("run") for _ in range(3)]:
        host.wait()
    runs = [sorted_values(committed_parts(pg.out, m)) for m in run_manifests(pg.out)]
    assert sorted(runs) == ([[], [], ALL_IDS] if mode == "incremental" else [ALL_IDS] * 3)
    settled_parts(pg.out)
    pg.rivet("validate")


def test_lock_wait(pg: Project, trap: Trap) -> None:
    pg.configure(
        {"table": "trapped"} | MODES["incremental"],
        {"name": "other", "query": "SELECT 1", "destination": {"type": "stdout"}},
    )
    with trap.stalling():
        first = pg.start("run", "-e", "t")
        trap.stalled_session()
        assert "RIVET_STATE_LOCK_TIMEOUT" in pg.run("-e", "t", "--lock-wait", "0", code=2).stderr
        assert "waiting up to 1s" in pg.rivet("state", "reset", "-e", "t", "--lock-wait", "1", code=2).stderr
        pg.run("-e", "other", "--lock-wait", "0")
        patient = pg.start("run", "-e", "t")
        wait_until(lambda: "another run of this export is live" in patient.stderr())
        first.process.kill()
        first.wait(None)
    patient.wait()
    assert delivered(pg) == ALL_IDS


SESSION = """SELECT array_agg(name || '=' || setting ORDER BY name), (SELECT count(*) FROM pg_prepared_statements),
    (SELECT count(*) FROM pg_cursors WHERE name <> '') FROM pg_settings"""


def pooled_sessions(url: str, count: int) -> list[tuple[Any, ...]]:
    """The state of that many server connections, held at once so that the pooler must give different ones."""
    with contextlib.ExitStack() as stack:
        # A client with no name of its own is shown the last one's, whoever that was.
        clients = [stack.enter_context(psycopg.connect(url, application_name="test")) for _ in range(count)]
        return [client.execute(SESSION).fetchall()[0] for client in clients]


def test_transaction_pooler(pg: Project, db: Database, trap: Trap) -> None:
    db.execute(f"ALTER DATABASE {db.name} SET TimeZone = 'Asia/Tokyo'")
    url = db.url_on(server_setting("RIVET_TEST_PGBOUNCER_URL"))
    before = pooled_sessions(url, 6)
    pg.source |= {"url": url, "tuning": {"batch_size": 500, "statement_timeout_s": 77, "lock_timeout_s": 66}}
    modes = MODES | {
        "parallel": {"parallel": 2},
        "keyset": {"mode": "chunked", "chunk_by_key": "id", "chunk_size": 700, "parallel": 2},
        "window": {"mode": "time_window", "time_column": "updated_at", "days_window": 36500},
    }
    for mode, export in modes.items():
        path = f"{mode}/{{partition}}" if "partition_by" in export else mode
        pg.export(
            "--reconcile", **export | {"name": mode, "table": "t", "destination": {"type": "local", "path": path}}
        )
        assert sorted_values(settled_parts(pg.dir / mode)) == ALL_IDS
        if mode == "checkpoint":
            pg.rivet("reconcile", "-e", mode, "--deep")
    with trap.failing():
        pg.export(code=1, table="trapped")
    assert pooled_sessions(url, 6) == before


def test_open_transaction_is_seen_through_the_pooler(pg: Project, db: Database) -> None:
    pg.source["url"] = db.url_on(server_setting("RIVET_TEST_PGBOUNCER_URL"))
    db.execute("CREATE TABLE t AS SELECT 1000000 AS id")
    pg.configure({"table": "t", "mode": "incremental", "cursor_column": "id"})
    with db.connect(autocommit=False) as late:
        late.execute("INSERT INTO t VALUES (1)")
        assert next_run(pg) == [1000000]
    assert next_run(pg) == [1]
