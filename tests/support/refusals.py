"""What every failed run owes its user."""

from .outputs import globbed_parts, run_manifests
from .project import Project, Result


def assert_refused(project: Project, result: Result, *phrases: str) -> None:
    """The run printed one error that holds the phrases, and published nothing."""
    errors = [line for line in result.stderr.splitlines() if line.startswith("Error: ")]
    assert len(errors) == 1, result.stderr
    for phrase in phrases:
        assert phrase in errors[0]
    assert result.output == b""
    assert globbed_parts(project.out) == []
    assert {path.name for path in project.out.rglob("*") if not path.name.startswith("manifest-")} == set()
    assert {manifest["status"] for manifest in run_manifests(project.out)} <= {"failed", "interrupted"}
