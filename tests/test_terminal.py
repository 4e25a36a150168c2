"""What a person sees, on a terminal and through a pipe."""

import contextlib
import fcntl
import os
import pty
import re
import select
import termios
from collections.abc import Iterator

import pytest
from support.gate import Gate
from support.postgres import Database
from support.processes import wait_until
from support.project import Project, Running


class Terminal:
    def __init__(self) -> None:
        self.keyboard, self.device = pty.openpty()
        termios.tcsetwinsize(self.device, (24, 100))
        self.shown = b""

    def start(self, project: Project, *args: str) -> Running:
        def take_control() -> None:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)

        tty = self.device
        return project.start(*args, env={"TERM": "xterm"}, preexec_fn=take_control, stdin=tty, stdout=tty, stderr=tty)

    def expect(self, pattern: str) -> None:
        def found() -> bool:
            while select.select([self.keyboard], [], [], 0)[0]:
                self.shown += os.read(self.keyboard, 1 << 16)
            return re.search(pattern, self.shown.decode(errors="replace")) is not None

        wait_until(found, pattern)

    def close(self) -> None:
        os.close(self.keyboard)
        os.close(self.device)


@pytest.fixture
def terminal() -> Iterator[Terminal]:
    with contextlib.closing(Terminal()) as opened:
        yield opened


def test_a_bar_shows_the_rate_and_the_time_left(pg: Project, db: Database, terminal: Terminal) -> None:
    db.execute("CREATE TABLE t AS SELECT repeat('x', 1000) FROM generate_series(1, 20000)", "ANALYZE t")
    pg.configure({"name": "orders", "table": "t", "tuning": {"batch_size": 1000, "throttle_ms": 1000}})
    host = terminal.start(pg, "run")
    terminal.expect(r"orders \[.*\] [\d,]+ rows, [\d,]+ rows/s, \d+%, \w+.* left")
    os.write(terminal.keyboard, b"\x03")
    terminal.expect(r"Error: \[RIVET_INTERRUPTED\]")
    host.wait(2)


def test_the_summary_replaces_the_bar(pg: Project, gate: Gate, terminal: Terminal) -> None:
    pg.configure({"table": "gated", "tuning": {"batch_size": 1000}})
    host = terminal.start(pg, "run", "--validate")
    terminal.expect(r"[\d,]+ rows, [\d,]+ rows/s")
    gate.open()
    terminal.expect(r"validation +passed\r\n")
    host.wait()
    assert terminal.shown.rsplit(b"\x1b[J", 1)[1].startswith(b"t: success\r\n")


def test_only_csv_goes_to_a_terminal_and_no_bar_erases_it(pg: Project, terminal: Terminal) -> None:
    export = {"query": "SELECT 1 AS id FROM pg_sleep(0.5)", "destination": {"type": "stdout"}}
    pg.configure(export | {"format": "csv"})
    terminal.start(pg, "run").wait()
    terminal.expect(r"^id\r\n1\r\nt: success\r\n")
    pg.configure(export)
    terminal.start(pg, "run").wait(1)
    terminal.expect("Parquet is binary; redirect it")


def test_a_pipe_gets_plain_lines_on_stderr(pg: Project) -> None:
    result = pg.export("--reconcile", query="SELECT generate_series(1, 1234)")
    assert result.output == b""
    summary = [
        r"t: success",
        r"  run +t_\d{8}T\d{6}\.\d{3}",
        r"  rows +1,234 in \S+ \([\d,]+ rows/s\)",
        rf"  files +1, [\d.]+ \w+, in {re.escape(str(pg.out))}",
        r"  validation +passed",
        r"  reconciliation +match: source 1,234, exported 1,234",
    ]
    assert re.fullmatch(r"(t: .* rows/s.*\n)*" + "\n".join(summary) + "\n", result.stderr)
