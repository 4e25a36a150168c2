"""Queries, query files and ${NAME}."""

import pytest
from support.outputs import latest_parts, manifest, read_rows, sorted_values
from support.postgres import Database
from support.project import Project
from support.refusals import assert_refused


def test_files_saved_on_windows_with_anchors_and_comments(project: Project, db: Database) -> None:
    config = f"""\
source: {{type: postgres, url: "{db.url}"}}
exports:
  - &first
    name: first
    query_file: sql/ids.sql
    destination: {{type: local, path: "out/{{export}}"}}
  - <<: *first
    name: second
    mode: chunked
    chunk_column: id
"""
    query = "-- it's ids\nWITH ids AS (SELECT generate_series(1, ${LAST}) AS id)\nSELECT * FROM ids; -- done\n\n"
    for name, text in [("rivet.yaml", config), ("sql/ids.sql", query)]:
        project.write(name, "\ufeff" + text.replace("\n", "\r\n"))
    project.run("--reconcile", "-p", "LAST=3")
    for name in ("first", "second"):
        assert sorted_values(latest_parts(project.out / name)) == [1, 2, 3]
        assert manifest(project.out / name)["source"]["table"] is None


def test_a_query_keeps_its_order_and_limit(pg: Project) -> None:
    pg.export("--reconcile", query="SELECT id FROM generate_series(1, 9) id ORDER BY id DESC LIMIT 3")
    assert read_rows(latest_parts(pg.out)) == [{"id": 9}, {"id": 8}, {"id": 7}]


def test_a_param_wins_over_the_environment_anywhere_in_the_config(pg: Project) -> None:
    destination = {"type": "local", "path": "out/${WHERE}"}
    pg.configure(
        {"query": "SELECT '${A}' AS a, '${B}' AS b", "destination": destination, "tuning": {"batch_size": "${N}"}}
    )
    params = ["-p", "A=x=y,z", "--param", "WHERE=eu", "-p", "N=7", "-p", "SPARE=1"]
    result = pg.run(*params, env={"A": "lost", "B": "from the environment"})
    assert read_rows(latest_parts(pg.out / "eu")) == [{"a": "x=y,z", "b": "from the environment"}]
    assert pg.summaries()[0]["batch_size"] == 7
    assert "warning" in result.stderr and "SPARE" in result.stderr
    assert "PASSED" in pg.rivet("validate", *params).stdout


@pytest.mark.parametrize("value", ["O'Brien \\' $$ ${OTHER} é\n-- x", "", "\\"])
def test_a_value_in_a_literal_stays_text(pg: Project, db: Database, value: str) -> None:
    db.execute(f"ALTER DATABASE {db.name} SET standard_conforming_strings = off")
    pg.export("-p", f"V={value}", query="SELECT '<${V}>' AS plain, E'<${V}>' AS escaped")
    assert read_rows(latest_parts(pg.out)) == [{"plain": f"<{value}>", "escaped": f"<{value}>"}]


def test_a_value_outside_a_literal_is_a_list_or_raw(pg: Project) -> None:
    query = "SELECT id FROM generate_series(1, 5) id WHERE id IN (${IDS})"
    assert_refused(pg, pg.export("-p", "IDS=1) OR (true", query=query, code=1), "IDS", ":raw")
    pg.run("-p", "IDS=2, 4")
    assert sorted_values(latest_parts(pg.out)) == [2, 4]
    pg.export("-p", "IDS=SELECT 1 + 2", query=query.replace("IDS", "IDS:raw"))
    assert sorted_values(latest_parts(pg.out)) == [3]
