"""A plugin that misbehaves fails its own export, and no other."""

import contextlib
import re
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from support.outputs import globbed_parts, latest_parts, sorted_values
from support.plugin_builds import build_sdk_plugin, host_in
from support.processes import TIMEOUT_S
from support.project import Project, Result

# Far above what the host needs, and below the 200 MiB that the plugin pours out.
MOST_MEMORY = 150 << 20


@pytest.fixture(scope="module")
def host(tmp_path_factory: pytest.TempPathFactory) -> Path:
    directory = tmp_path_factory.mktemp("bin")
    build_sdk_plugin("faultyplugin", "faulty", directory)
    build_sdk_plugin("testplugin", "test", directory)
    return host_in(directory)


def export(table: str, **keys: Any) -> dict[str, Any]:
    return {"name": table, "table": table, "destination": {"type": "local", "path": f"out/{table}"}} | keys


@dataclass(frozen=True)
class Outcome:
    out: Path
    result: Result
    peak_memory: int

    def assert_delivered(self, table: str) -> None:
        assert sorted_values(latest_parts(self.out / table)) == list(range(10)), self.result.stderr
        assert self.peak_memory < MOST_MEMORY

    def assert_failed_alone(self, table: str, exit_code: int, error: str) -> None:
        assert self.result.code == exit_code, self.result.stderr
        errors = [line for line in self.result.stderr.splitlines() if line.startswith("Error:")]
        assert len(errors) == 1 and f'export "{table}"' in errors[0] and re.search(error, errors[0]), errors
        assert len(self.result.stderr) < 10_000
        assert not globbed_parts(self.out / table)
        assert not (self.out / table / "manifest.json").exists() and not (self.out / table / "_SUCCESS").exists()
        self.assert_delivered("after")


def run(host: Path, directory: Path, first: dict[str, Any], **tuning: int) -> Outcome:
    """Runs an export, and then a sound one that fails if it gets a process that has misbehaved."""
    tuning = {"max_retries": 0, "max_value_mb": 1} | tuning
    with contextlib.closing(Project(directory, {"type": "faulty", "environment": "local", "tuning": tuning})) as p:
        p.configure(first, export("after"))
        running, peak, deadline = p.start("run", binary=host), 0, time.monotonic() + TIMEOUT_S
        while running.process.poll() is None and time.monotonic() < deadline:
            # Only Linux has it, and a process that has exited does not.
            with contextlib.suppress(OSError):
                if match := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{running.pid}/status").read_text()):
                    peak = int(match[1]) << 10
            time.sleep(0.005)
        return Outcome(p.out, running.wait(None), peak)


SLOW = {
    "stops": export("stops"),
    "open_hangs": export("open_hangs"),
    "describe_hangs": export("describe_hangs"),
    "read_hangs": export("read_hangs"),
    "trickles": export("trickles"),
    "throttled": export("throttled", tuning={"batch_size": 10, "throttle_ms": 22_000}),
}


@pytest.fixture(scope="module", autouse=True)
def slow(host: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, Future[Outcome]]]:
    """The runs that wait out the host's patience, all at once and behind the other tests."""
    directories = {table: tmp_path_factory.mktemp(table) for table in SLOW}
    (directories["open_hangs"] / "open hangs").touch()
    with ThreadPoolExecutor(len(SLOW)) as pool:
        yield {table: pool.submit(run, host, directories[table], SLOW[table], statement_timeout_s=1) for table in SLOW}


@pytest.mark.parametrize(
    ("table", "exit_code", "error"),
    [
        ("panics", 2, "CRASHED.*the faulty plugin stopped unexpectedly.*panic: out of ideas"),
        ("exits", 2, "CRASHED.*the faulty plugin stopped unexpectedly"),
        ("floods_and_panics", 2, "CRASHED.*the faulty plugin stopped unexpectedly.*panic: out of breath"),
        ("garbage", 1, "PROTOCOL.*the faulty plugin sent malformed Arrow"),
        ("cut_batch", 1, "PROTOCOL.*the faulty plugin sent (a )?malformed"),
        ("oversized_batch", 1, "PROTOCOL.*the faulty plugin sent an oversized message"),
        ("oversized_description", 1, "PROTOCOL.*the faulty plugin sent an oversized message"),
        ("oversized_value", 1, 'TOO_LARGE.*the faulty plugin sent column "note" a value of 2097152 bytes'),
        ("new_schema", 1, "PROTOCOL.*the faulty plugin changed its schema"),
        ("extra_column", 1, "PROTOCOL.*the faulty plugin changed its schema"),
        ("no_count", 1, "PROTOCOL.*the faulty plugin ended a read without its row count"),
        ("wrong_count", 1, "PROTOCOL.*the faulty plugin sent 10 rows and reported 11"),
    ],
)
def test_a_fault_fails_only_its_export(host: Path, tmp_path: Path, table: str, exit_code: int, error: str) -> None:
    run(host, tmp_path, export(table)).assert_failed_alone(table, exit_code, error)


def test_a_flood_of_output_does_no_harm(host: Path, tmp_path: Path) -> None:
    outcome = run(host, tmp_path, export("floods"))
    assert outcome.result.code == 0 and "noise" not in outcome.result.stdout + outcome.result.stderr
    outcome.assert_delivered("floods")


def test_a_panic_that_the_sdk_catches_fails_only_its_export(host: Path, project: Project) -> None:
    project.source = {"type": "test", "url": "test://good", "environment": "local", "test": {"token": "hunter2"}}
    project.configure(export("panic"), export("types"))
    assert "the test plugin panicked: out of ***" in project.run(code=6, binary=host).stderr
    assert globbed_parts(project.out) == latest_parts(project.out / "types")
    assert sorted_values(globbed_parts(project.out)) == [0, 1]


@pytest.mark.parametrize(
    ("table", "error"),
    [
        ("stops", "the faulty plugin stopped answering and was killed"),
        ("open_hangs", "HUNG.*the faulty plugin left Open unanswered for 19s"),
        ("describe_hangs", "HUNG.*the faulty plugin left Describe unanswered for 19s"),
        ("read_hangs", "HUNG.*the faulty plugin left Read unanswered for 19s"),
    ],
)
def test_a_hang_fails_only_its_export(slow: dict[str, Future[Outcome]], table: str, error: str) -> None:
    slow[table].result().assert_failed_alone(table, 2, error)


@pytest.mark.parametrize("table", ["trickles", "throttled"])
def test_a_slow_source_or_host_is_no_hang(slow: dict[str, Future[Outcome]], table: str) -> None:
    outcome = slow[table].result()
    assert outcome.result.code == 0, outcome.result.stderr
    outcome.assert_delivered(table)
