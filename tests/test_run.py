from support.outputs import latest_parts, sorted_values
from support.postgres import Database
from support.project import Project


def test_main_job(pg: Project, db: Database) -> None:
    db.execute("CREATE TABLE t AS SELECT generate_series(1, 1000) AS id")
    pg.export("--validate", "--reconcile", table="t")
    assert sorted_values(latest_parts(pg.out)) == list(range(1, 1001))
