"""Holds a read in the middle of its stream, so that no test has to race it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import psycopg

from .postgres import Database
from .processes import wait_until

ROWS = 20_000
ALL_IDS = list(range(1, ROWS + 1))


@dataclass(frozen=True)
class Gate:
    db: Database
    holder: psycopg.Connection[tuple[Any, ...]]

    def reader(self, other_than: int = 0) -> int:
        """Waits until a read stands at the gate, and returns its backend's pid."""
        waiting = f"wait_event = 'advisory' AND pid <> {other_than}"
        return wait_until(lambda: self.db.sessions(waiting), "a read to reach the gate")[0]

    def open(self) -> None:
        self.holder.execute("SELECT pg_advisory_unlock(1)")


@contextlib.contextmanager
def gated_view(db: Database) -> Iterator[Gate]:
    """Makes the view `gated` of ALL_IDS. A read of it stops three quarters through until the gate opens."""
    db.execute(
        f"CREATE TABLE behind_gate AS SELECT id, md5(id::text) AS note FROM generate_series(1, {ROWS}) id",
        "ALTER TABLE behind_gate ADD PRIMARY KEY (id)",
        "ANALYZE behind_gate",
        f"""CREATE FUNCTION pass(id int, note text) RETURNS text STABLE LANGUAGE plpgsql AS $$ BEGIN
            IF id = {ROWS * 3 // 4} THEN PERFORM pg_advisory_xact_lock_shared(1); END IF;
            RETURN note;
        END $$""",
        "CREATE VIEW gated AS SELECT id, pass(id, note) AS note FROM behind_gate",
    )
    with db.connect() as holder:
        holder.execute("SELECT pg_advisory_lock(1)")
        yield Gate(db, holder)
