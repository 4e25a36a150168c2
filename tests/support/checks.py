"""Checks of a whole destination, which may be partitioned."""

import json
from pathlib import Path
from typing import Any

import xxhash

from .outputs import Json, delivered_parts, globbed_parts, latest_parts, read_part, run_manifests, sorted_values
from .project import Project

PARTITIONED = {"type": "local", "path": "out/{partition}"}


def prefixes(root: Path) -> list[Path]:
    return sorted({path.parent for path in root.rglob("manifest*.json")})


def marker_for(manifest_file: Path) -> str:
    return f"xxh3:{xxhash.xxh3_64_hexdigest(manifest_file.read_bytes())}\n"


def assert_whole(root: Path) -> None:
    """What holds at any instant: each visible part is complete, and a marker vouches for its manifest."""
    for part in globbed_parts(root):
        read_part(part)
    for marker in root.rglob("_SUCCESS"):
        assert marker.read_text() == marker_for(marker.with_name("manifest.json"))
        assert all(part.exists() for part in latest_parts(marker.parent))


def settled_parts(root: Path) -> list[Path]:
    """The parts of all successful runs, after checking that the glob finds just those and nothing is left over."""
    parts = []
    for prefix in prefixes(root):
        statuses = {m["status"] for m in run_manifests(prefix)}
        assert "running" not in statuses
        assert ("success" in statuses) == (prefix / "_SUCCESS").exists()
        parts += delivered_parts(prefix)
    others = {path for path in root.rglob("*") if path.is_file() and path.suffix != ".quarantined"}
    assert sorted(p for p in others if p.name != "_SUCCESS" and not p.match("manifest*.json")) == sorted(parts)
    return parts


def delivered(project: Project, column: str = "id") -> list[Any]:
    """One column of everything that was delivered, sorted, by manifest and by glob alike."""
    return sorted_values(settled_parts(project.out), column)


def next_run(project: Project, *args: str, column: str = "id") -> list[Any]:
    """Runs again, and gives one column of what that run added."""
    before = set(globbed_parts(project.out))
    project.run(*args)
    return sorted_values(set(settled_parts(project.out)) - before, column)


def snapshot(root: Path) -> dict[Path, bytes]:
    """All that a consumer sees, leaving out the manifests of runs that did not succeed."""
    files = {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}
    return {
        p: data for p, data in files.items() if not p.match("manifest-*") or json.loads(data)["status"] == "success"
    }


def chunks(project: Project) -> Json:
    stored: Json = project.rivet("state", "chunks", "-e", "t", "--json").json()
    return stored


def cursor(project: Project) -> str | None:
    stored = project.rivet("state", "show", "--json").json()
    return stored[0]["last_cursor_value"] if stored else None


def events(project: Project, kind: str) -> list[Json]:
    """The details of the latest run's journal events of one kind."""
    journal = project.state("SELECT journal_json FROM run_journal ORDER BY finished_at DESC")[0]["journal_json"]
    return [entry["event"][kind] for entry in json.loads(journal)["entries"] if kind in entry["event"]]
