"""Signals to the host and to its plugin, the run lock, and what each process can see."""

import os
import signal
from pathlib import Path

import pytest
from support.gate import ALL_IDS, Gate
from support.outputs import Json, delivered_parts, globbed_parts, latest_parts, run_manifests, sorted_values
from support.postgres import Database
from support.processes import is_alive, wait_until
from support.project import Project
from support.refusals import assert_refused
from support.servers import PASSWORD

# Small parts and fetches, so that whole files exist when the read stops at the gate.
GATED = {"table": "gated", "format": "csv", "max_file_size": "100KB", "tuning": {"batch_size": 500}}
CHUNKED = {"mode": "chunked", "chunk_column": "id", "chunk_size": 4000, "parallel": 3}


def reader_in_mid_stream(pg: Project, gate: Gate) -> int:
    """Waits until the host has written some of the rows and the server holds back the rest."""
    wait_until(lambda: len(list(pg.out.glob(".*.rivet-draft"))) > 1, "a whole draft")
    return gate.reader()


def assert_each_row_once(pg: Project) -> None:
    assert sorted_values(globbed_parts(pg.out)) == sorted_values(delivered_parts(pg.out)) == ALL_IDS
    others = set(pg.out.iterdir()) - set(latest_parts(pg.out)) - set(pg.out.glob("manifest*.json"))
    assert others == {pg.out / "_SUCCESS"}


@pytest.mark.parametrize(
    ("mode", "blow"), [({}, signal.SIGKILL), (CHUNKED, signal.SIGKILL), ({}, signal.SIGTERM), ({}, signal.SIGSTOP)]
)
def test_the_export_outlives_its_plugin(pg: Project, db: Database, gate: Gate, mode: Json, blow: int) -> None:
    pg.configure(GATED | mode)
    host = pg.start("run", "--reconcile")
    first, plugin = reader_in_mid_stream(pg, gate), host.plugin()
    plugin.send_signal(blow)
    gate.reader(other_than=first)
    wait_until(lambda: first not in db.sessions(), "the first plugin's query to end")
    gate.open()
    assert "retrying" in host.wait().stderr
    assert not is_alive(plugin)
    assert_each_row_once(pg)


def test_a_parallel_snapshot_starts_again_without_its_plugin(pg: Project, db: Database, gate: Gate) -> None:
    # A view cannot be read in shares, so a policy puts the gate on the table itself.
    reader = db.name + "_reader"
    db.execute(
        f"CREATE ROLE {reader} LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data",
        "ALTER TABLE behind_gate ENABLE ROW LEVEL SECURITY",
        "CREATE POLICY gate ON behind_gate USING (pass(id, note) IS NOT NULL)",
    )
    pg.source["url"] = db.url.replace("//rivet:", f"//{reader}:")
    pg.configure(GATED | {"table": "behind_gate", "parallel": 3})
    host = pg.start("run", "--reconcile")
    first = reader_in_mid_stream(pg, gate)
    db.execute("UPDATE behind_gate SET note = 'changed' WHERE id IN (1, 20000)")
    host.plugin().kill()
    gate.reader(other_than=first)
    gate.open()
    assert "one connection" not in host.wait().stderr
    db.execute(f"DROP ROLE {reader}")
    assert_each_row_once(pg)
    assert sorted_values(latest_parts(pg.out), "note").count("changed") == 2


def test_a_plugin_killed_with_no_retry_left_is_a_transient_failure(pg: Project, gate: Gate) -> None:
    pg.configure(GATED | {"tuning": {"max_retries": 0}})
    host = pg.start("run")
    gate.reader()
    host.plugin().kill()
    assert_refused(pg, host.wait(2), "[RIVET_PLUGIN_CRASHED]", "postgres", "run again")


@pytest.mark.parametrize("mode", [{}, CHUNKED])
def test_a_killed_host_leaves_no_plugin_and_no_query(
    pg: Project, db: Database, gate: Gate, tmp_path_factory: pytest.TempPathFactory, mode: Json
) -> None:
    temporary = tmp_path_factory.mktemp("tmp")
    pg.configure(GATED | mode)
    host = pg.start("run", env={"TMPDIR": str(temporary)})
    reader_in_mid_stream(pg, gate)
    plugin = host.plugin()
    host.process.kill()
    host.wait(-signal.SIGKILL)
    wait_until(lambda: not is_alive(plugin) and not db.sessions(), "the plugin and its sessions to end")
    assert globbed_parts(pg.out) == [] and list(temporary.iterdir()) == []
    gate.open()
    pg.run("--lock-wait", "0")
    assert_each_row_once(pg)
    assert [manifest["status"] for manifest in run_manifests(pg.out)] == ["interrupted", "success"]


@pytest.mark.parametrize(("mode", "blow"), [({}, signal.SIGINT), (CHUNKED, signal.SIGTERM), ({}, signal.SIGHUP)])
def test_an_interrupt_cancels_the_query(pg: Project, db: Database, gate: Gate, mode: Json, blow: int) -> None:
    pg.configure(GATED | mode, {"name": "next", "query": "SELECT 1", "destination": {"type": "local", "path": "next"}})
    host = pg.start("run", preexec_fn=lambda: signal.signal(blow, signal.SIG_DFL))
    reader_in_mid_stream(pg, gate)
    plugin = host.plugin()
    # A terminal signals the whole foreground group.
    os.killpg(host.pid, blow)
    result = host.wait(2)
    assert not is_alive(plugin)
    wait_until(lambda: not db.sessions(), "the query to end")
    assert_refused(pg, result, "[RIVET_INTERRUPTED]", "safe to run again")
    assert [manifest["status"] for manifest in run_manifests(pg.out)] == ["interrupted"]
    assert not (pg.dir / "next").exists()


def test_a_run_under_nohup_outlives_its_terminal(pg: Project, gate: Gate) -> None:
    pg.configure(GATED)
    host = pg.start("run", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    gate.reader()
    os.killpg(host.pid, signal.SIGHUP)
    gate.open()
    host.wait()
    assert_each_row_once(pg)


def test_an_interrupt_ends_the_wait_for_a_retry(pg: Project, db: Database, gate: Gate) -> None:
    pg.configure(GATED | {"tuning": {"retry_backoff_ms": 60_000}})
    host = pg.start("run")
    db.execute(f"SELECT pg_terminate_backend({gate.reader()})")
    wait_until(lambda: "retrying in 1m" in host.stderr(), "the retry")
    host.process.send_signal(signal.SIGINT)
    assert_refused(pg, host.wait(2), "[RIVET_INTERRUPTED]")
    assert pg.summaries()[0]["duration_ms"] < 60_000


def test_two_runs_of_an_export_take_turns(pg: Project, gate: Gate) -> None:
    pg.configure(GATED)
    first = pg.start("run")
    gate.reader()
    assert [manifest["status"] for manifest in run_manifests(pg.out)] == ["running"]
    assert pg.rivet("metrics", "--json").json() == []
    assert "[RIVET_STATE_LOCK_TIMEOUT]" in pg.run("--lock-wait", "0", code=2).stderr
    second = pg.start("run")
    wait_until(lambda: "waiting" in second.stderr(), "the second run to wait")
    gate.open()
    first.wait()
    second.wait()
    earlier, later = run_manifests(pg.out)
    assert (earlier["row_count"], later["row_count"]) == (len(ALL_IDS), len(ALL_IDS))
    assert sorted_values(latest_parts(pg.out)) == ALL_IDS


def test_the_plugin_sees_no_secret_in_its_arguments_or_environment(pg: Project, db: Database, gate: Gate) -> None:
    pg.source = {"type": "postgres", "url_env": "DB_URL"}
    pg.configure(GATED)
    host = pg.start("run", env={"DB_URL": db.url, "OTHER_TOKEN": PASSWORD, "RIVET_LOG": "debug"})
    gate.reader()
    plugin = host.plugin()
    assert Path(plugin.cmdline()[0]).name == "rivet-plugin-postgres"
    assert PASSWORD not in str([plugin.cmdline(), plugin.environ()])
    gate.open()
    assert "info: " in host.wait().stderr
