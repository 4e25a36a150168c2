"""A PostgreSQL view that stalls or fails at one row, so that a test decides what happens in mid-read."""

import contextlib
from collections.abc import Iterator

from .postgres import Database
from .processes import wait_until

ROWS = 3000
TRAPPED_ID = 2500
ALL_IDS = list(range(1, ROWS + 1))


class Trap:
    """The view `trapped` (id, updated_at, payload) over the table `t`. Only reading a payload springs it."""

    def __init__(self, db: Database):
        self.db = db
        db.execute(
            "CREATE TABLE t (id int PRIMARY KEY, updated_at timestamptz NOT NULL, payload text)",
            f"""INSERT INTO t SELECT i, '2020-01-01'::timestamptz + i * interval '1 minute', repeat(md5(i::text), 32)
                FROM generate_series(1, {ROWS}) i""",
            "CREATE TABLE failure (code text)",
            """CREATE FUNCTION spring(payload text) RETURNS text STABLE LANGUAGE plpgsql AS $$
                DECLARE failing text := (SELECT code FROM failure);
                BEGIN
                    IF failing IS NOT NULL THEN RAISE 'the trap sprang' USING ERRCODE = failing; END IF;
                    PERFORM pg_advisory_xact_lock_shared(1);
                    RETURN payload;
                END $$""",
            f"""CREATE VIEW trapped AS SELECT id, updated_at,
                CASE WHEN id = {TRAPPED_ID} THEN spring(payload) ELSE payload END AS payload FROM t""",
        )

    @contextlib.contextmanager
    def stalling(self) -> Iterator[None]:
        with contextlib.closing(self.db.connect()) as connection:
            connection.execute("SELECT pg_advisory_lock(1)")
            yield

    def stalled_session(self) -> int:
        return wait_until(lambda: self.db.sessions("wait_event = 'advisory'"), "a read to stall")[0]

    @contextlib.contextmanager
    def failing(self, sqlstate: str = "P0001") -> Iterator[None]:
        self.db.execute(f"INSERT INTO failure VALUES ('{sqlstate}')")
        yield
        self.db.execute("DELETE FROM failure")
