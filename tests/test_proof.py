"""validate, reconcile and repair find what is wrong, name it, and mend it."""

import json
import shutil
import signal
from collections.abc import Callable
from pathlib import Path

import pytest
from support.checks import assert_whole, chunks, delivered, marker_for, settled_parts, snapshot
from support.outputs import Json, latest_parts, manifest, read_rows, sorted_values
from support.postgres import Database
from support.project import Project

EXPORT = {"table": "t", "mode": "chunked", "chunk_column": "id", "chunk_size": 100, "chunk_checkpoint": True}
DEPTHS = ["light", "sample", "full"]
KILLED = -signal.SIGKILL


@pytest.fixture(autouse=True)
def table(db: Database) -> None:
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, note text)",
        "INSERT INTO t SELECT i, 'note ' || i FROM generate_series(1, 299, 2) i",
    )


# Each of these damages a prefix, and returns the name of the file that must be blamed.
def flip_byte(prefix: Path) -> str:
    part = latest_parts(prefix)[1]
    data = bytearray(part.read_bytes())
    data[len(data) // 3] ^= 1
    part.write_bytes(data)
    return part.name


def truncate_part(prefix: Path) -> str:
    part = latest_parts(prefix)[1]
    part.write_bytes(part.read_bytes()[:-1])
    return part.name


def delete_part(prefix: Path) -> str:
    part = latest_parts(prefix)[1]
    part.unlink()
    return part.name


def edit_manifest(prefix: Path) -> str:
    (prefix / "manifest.json").write_text(json.dumps(manifest(prefix) | {"row_count": 1}))
    return "manifest.json"


def drop_part_and_mend_marker(prefix: Path) -> str:
    whole = manifest(prefix)
    (prefix / "manifest.json").write_text(
        json.dumps(whole | {"parts": whole["parts"][:2], "part_count": 2, "row_count": 100})
    )
    (prefix / "_SUCCESS").write_text(marker_for(prefix / "manifest.json"))
    return "manifest.json"


def edit_rows_everywhere(prefix: Path) -> str:
    edited = manifest(prefix)
    edited["parts"][0]["rows"] += 1
    edited["row_count"] += 1
    for path in prefix.glob("manifest*.json"):
        path.write_text(json.dumps(edited))
    (prefix / "_SUCCESS").write_text(marker_for(prefix / "manifest.json"))
    return latest_parts(prefix)[0].name


def delete_manifest(prefix: Path) -> str:
    (prefix / "manifest.json").unlink()
    return "manifest.json"


def delete_marker(prefix: Path) -> str:
    (prefix / "_SUCCESS").unlink()
    return "_SUCCESS"


@pytest.mark.parametrize(
    ("damage", "code", "found_from", "format_name"),
    [
        (flip_byte, "PART_CHECKSUM_MISMATCH", "sample", "parquet"),
        (flip_byte, "PART_CHECKSUM_MISMATCH", "sample", "csv"),
        (truncate_part, "PART_SIZE_MISMATCH", "sample", "parquet"),
        (delete_part, "PART_MISSING", "sample", "parquet"),
        (edit_manifest, "MANIFEST_INCONSISTENT", "light", "parquet"),
        (drop_part_and_mend_marker, "MANIFEST_INCONSISTENT", "light", "parquet"),
        (edit_rows_everywhere, "PART_ROW_COUNT", "full", "parquet"),
        (edit_rows_everywhere, "PART_ROW_COUNT", "full", "csv"),
        (delete_manifest, "MANIFEST_REQUIRED", "light", "parquet"),
        (delete_marker, "SUCCESS_STALE", "light", "parquet"),
    ],
)
def test_validate_names_the_damage(
    pg: Project, damage: Callable[[Path], str], code: str, found_from: str, format_name: str
) -> None:
    pg.export(**EXPORT, format=format_name)
    blamed = damage(pg.out)
    for depth in DEPTHS:
        found = DEPTHS.index(depth) >= DEPTHS.index(found_from)
        result = pg.rivet("validate", "--depth", depth, "--format", "json", code=3 if found else 0)
        verification = result.json()["exports"][0]["verification"]
        assert verification["passed"] != found
        assert ((f"RIVET_VERIFY_{code}", blamed) in [(f["code"], f["path"]) for f in verification["failures"]]) == found
        assert (blamed in result.stderr) == found


def test_stray_part_is_a_warning_and_an_earlier_run_is_none(pg: Project) -> None:
    pg.export(**EXPORT)
    pg.run()
    shutil.copy(latest_parts(pg.out)[0], pg.out / "stray.parquet")
    for depth in DEPTHS:
        warnings = pg.rivet("validate", "--depth", depth, "--format", "json").json()["warnings"]
        assert [w["warning"].split()[0] for w in warnings] == ([] if depth == "light" else ["stray.parquet"])


def test_validate_checks_an_earlier_run_without_the_source(pg: Project, db: Database) -> None:
    pg.export(**EXPORT)
    earlier, blamed = manifest(pg.out)["run_id"], flip_byte(pg.out)
    pg.run()
    db.execute("DROP TABLE t")
    assert "PASSED" in pg.rivet("validate").stdout
    assert blamed in pg.rivet("validate", "--run-id", earlier, code=3).stdout


def reconcile(pg: Project, *flags: str, code: int = 0) -> list[str]:
    report = pg.rivet("reconcile", "-e", "t", "--format", "json", *flags, code=code).json()
    return [chunk["status"] for chunk in report["partitions"]]


def repair(pg: Project, *flags: str, code: int = 0) -> Json:
    report: Json = pg.rivet("repair", "-e", "t", "--format", "json", *flags, code=code).json()
    return report


def assert_equals_source(pg: Project, db: Database) -> None:
    exported = sorted((row["id"], row["note"]) for row in read_rows(settled_parts(pg.out)))
    assert exported == db.query("SELECT id, note FROM t ORDER BY id")
    pg.rivet("validate")


def test_reconcile_and_repair_by_count(pg: Project, db: Database) -> None:
    pg.export(**EXPORT)
    before, old_parts = snapshot(pg.out), latest_parts(pg.out)
    committed = pg.state("SELECT * FROM export_progression")
    db.execute("DELETE FROM t WHERE id < 100", "INSERT INTO t VALUES (202, 'new')")
    pg.rivet("reconcile", "-e", "t", "--format", "json", "-o", "report.json", code=3)
    report = json.loads((pg.dir / "report.json").read_text())
    assert [(p["source_count"], p["exported_count"]) for p in report["partitions"]] == [(0, 50), (50, 50), (51, 50)]
    assert [action["chunk_index"] for action in repair(pg)["actions"]] == [0, 2]
    assert snapshot(pg.out) == before

    summary = repair(pg, "--report", "report.json", "--execute")["summary"]
    assert (summary["executed"], summary["rows_written"]) == (2, 51)
    assert_equals_source(pg, db)
    assert latest_parts(pg.out)[0] == old_parts[1]
    assert sorted(path.stem for path in pg.out.glob("_quarantine/*/*")) == [old_parts[0].name, old_parts[2].name]
    assert [task["rows_written"] for task in chunks(pg)["tasks"]] == [0, 50, 51]
    assert pg.state("SELECT * FROM export_progression") == committed
    assert reconcile(pg) == ["match"] * 3


@pytest.mark.parametrize(
    "export", [{}, {"format": "csv", "meta_columns": {"exported_at": True, "row_hash": True}}], ids=str
)
@pytest.mark.parametrize(
    "change",
    [
        "UPDATE t SET note = NULL WHERE id = 151",
        "UPDATE t SET note = 'note ' || 304 - id WHERE id IN (151, 153)",
        "DELETE FROM t WHERE id = 151; INSERT INTO t VALUES (152, 'note 151')",
    ],
)
def test_deep_finds_what_counts_miss(pg: Project, db: Database, export: Json, change: str) -> None:
    pg.export(**EXPORT | export)
    db.execute("UPDATE t SET note = note WHERE id = 1", change)
    assert reconcile(pg) == ["match"] * 3
    assert reconcile(pg, "--deep", code=3) == ["match", "mismatch", "match"]
    assert repair(pg, "--deep", "--execute")["summary"]["executed"] == 1
    assert_equals_source(pg, db)
    assert reconcile(pg, "--deep") == ["match"] * 3


@pytest.mark.parametrize("format_name", ["parquet", "csv"])
def test_deep_agrees_on_every_kind_of_value(pg: Project, db: Database, format_name: str) -> None:
    db.execute(
        """CREATE TABLE kinds AS SELECT id, id / 7.0 AS exact, id::numeric(9, 2) AS fixed, id / 7::real AS approximate,
           now() AS at, now()::date AS day, now()::time AS clock, id * interval '1 hour' AS span, id % 3 = 0 AS flag,
           md5(note)::uuid AS key, note::bytea AS bytes, to_jsonb(t) AS document, ARRAY[note, NULL, ''] AS list,
           (ARRAY['', NULL, E'a,"b"\\r\\n'])[id % 3 + 1] AS awkward FROM t"""
    )
    pg.export(**EXPORT | {"table": "kinds"}, format=format_name, max_file_size="4KB", meta_columns={"row_hash": True})
    assert set(reconcile(pg, "--deep")) == {"match"}


@pytest.mark.parametrize("damage", [flip_byte, truncate_part, delete_part])
def test_deep_repair_replaces_a_damaged_part(pg: Project, db: Database, damage: Callable[[Path], str]) -> None:
    pg.export(**EXPORT)
    damage(pg.out)
    assert [action["chunk_index"] for action in repair(pg, "--deep", "--execute")["plan"]["actions"]] == [1]
    assert_equals_source(pg, db)


def test_deep_repair_replaces_a_part_whose_values_survived_the_damage(pg: Project, db: Database) -> None:
    pg.export(**EXPORT, format="csv")
    part = latest_parts(pg.out)[1]
    part.write_bytes(part.read_bytes().replace(b"id,note", b"id,nose"))
    pg.rivet("validate", code=3)
    repair(pg, "--deep", "--execute")
    assert_equals_source(pg, db)


def test_unfinished_chunks_are_unknown(pg: Project) -> None:
    pg.configure(EXPORT)
    assert "no checkpointed run" in pg.rivet("reconcile", "-e", "t", code=1).stderr
    pg.run(fault="chunk-committed", code=KILLED)
    assert reconcile(pg) == ["match", "unknown", "unknown"]
    assert pg.state("SELECT last_verified_run_id AS run FROM export_progression") == [{"run": None}]
    assert "unfinished" in pg.rivet("repair", "-e", "t", "--execute", code=5).stderr


def test_report_of_another_run_is_refused(pg: Project) -> None:
    pg.export(**EXPORT)
    pg.rivet("reconcile", "-e", "t", "--format", "json", "-o", "report.json")
    pg.run()
    pg.rivet("repair", "-e", "t", "--report", "report.json", "--execute", code=5)


@pytest.mark.parametrize(
    ("quality", "row"),
    [({"row_count_max": 150}, "(2, 'new')"), ({"unique_columns": ["note"]}, "(2, 'note 299')")],
    ids=str,
)
def test_repair_that_fails_a_gate_changes_nothing(pg: Project, db: Database, quality: Json, row: str) -> None:
    pg.export(**EXPORT, quality=quality)
    before = snapshot(pg.out)
    db.execute(f"INSERT INTO t VALUES {row}")
    assert repair(pg, "--execute", code=3)["summary"]["failed"] == 1
    assert snapshot(pg.out) == before


def test_uniqueness_gate_follows_earlier_repairs(pg: Project, db: Database) -> None:
    pg.export(**EXPORT, quality={"unique_columns": ["note"]})
    db.execute("UPDATE t SET note = 'new' WHERE id = 1")
    repair(pg, "--deep", "--execute")
    db.execute("UPDATE t SET note = 'note 1' WHERE id = 299")
    repair(pg, "--deep", "--execute")
    db.execute("UPDATE t SET note = 'new' WHERE id = 151")
    repair(pg, "--deep", "--execute", code=3)


def test_crash_at_each_step_of_a_repair(pg: Project, db: Database) -> None:
    pg.export(**EXPORT)
    before_commit = ["part-reserved:2", "part-sealed", "part-published", "part-published:2"]
    after_commit = ["run-committed", "part-withdrawn", "marker-removed", "manifest-written", "marker-written"]
    for step in before_commit + after_commit:
        db.execute(f"UPDATE t SET note = '{step}' WHERE id IN (1, 299)")
        pg.rivet("repair", "-e", "t", "--deep", "--execute", fault=step, code=KILLED)
        assert_whole(pg.out)
        assert repair(pg, "--deep", "--execute")["summary"]["executed"] == (2 if step in before_commit else 0)
        assert_equals_source(pg, db)


def test_interrupted_repair_does_not_block_a_run_elsewhere(pg: Project, db: Database) -> None:
    pg.export(**EXPORT)
    db.execute("DELETE FROM t WHERE id = 1")
    pg.rivet("repair", "-e", "t", "--execute", fault="part-sealed", code=KILLED)
    shutil.rmtree(pg.out)
    pg.run()
    assert delivered(pg) == sorted_values(latest_parts(pg.out)) == list(range(3, 300, 2))
