"""The ways to name a server, TLS, and what a user sees when a connection fails."""

import json
import socket
import uuid
from collections.abc import Iterator
from urllib.parse import quote, urlsplit

import pytest
from support.outputs import Json, latest_parts, read_rows
from support.postgres import Database
from support.project import Project
from support.refusals import assert_refused
from support.servers import PASSWORD, closed_port, server_setting

SESSION = "SELECT ssl, usename::text AS name, client_addr IS NULL AS socket FROM pg_stat_ssl"
SESSION += " JOIN pg_stat_activity USING (pid) WHERE pid = pg_backend_pid()"
# Every character that means something in a URL or in libpq's syntax.
ODD_PASSWORD = f"p@:/?#%& \\'\"é{PASSWORD}"


def session(project: Project, code: int = 0, **source: object) -> Json:
    project.source = {"type": "postgres", "environment": "local", **source}
    project.export(query=SESSION, code=code)
    return read_rows(latest_parts(project.out))[0]


def fields(db: Database, **changes: object) -> Json:
    return {"host": "127.0.0.1", "port": urlsplit(db.url).port, "user": "rivet", "database": db.name} | changes


@pytest.fixture
def reader(db: Database) -> Iterator[str]:
    """A user with no grants and ODD_PASSWORD."""
    name = "reader_" + uuid.uuid4().hex[:8]
    db.execute(f"CREATE ROLE {name} LOGIN PASSWORD $${ODD_PASSWORD}$$")
    yield name
    db.execute(f"DROP OWNED BY {name}", f"DROP ROLE {name}")


def test_connection_forms(project: Project, db: Database, reader: str) -> None:
    url = f"postgres://{reader}:{quote(ODD_PASSWORD, safe='')}@127.0.0.1:{urlsplit(db.url).port}/{db.name}"
    project.env |= {"DB_URL": url, "DB_PASSWORD": ODD_PASSWORD}
    project.write("secrets/url", f"\ufeff{url}\r\n")
    for source in [
        {"url": url},
        {"url": "${DB_URL}"},
        {"url_env": "DB_URL"},
        {"url_file": "secrets/url"},
        fields(db, user=reader, password=ODD_PASSWORD),
        fields(db, user=reader, password="${DB_PASSWORD}"),
        fields(db, user=reader, password_env="DB_PASSWORD"),
    ]:
        assert session(project, **source) == {"ssl": False, "name": reader, "socket": False}


def test_unix_socket(project: Project, db: Database) -> None:
    directory = server_setting("RIVET_TEST_POSTGRES_SOCKET_DIR")
    assert session(project, **fields(db, host=directory))["socket"]
    assert session(project, url=f"postgresql://rivet@/{db.name}?host={directory}&port={urlsplit(db.url).port}")[
        "socket"
    ]


def test_libpq_variables_fill_in_the_password(project: Project, db: Database) -> None:
    project.env["PGPASSWORD"] = PASSWORD
    assert session(project, **fields(db))["name"] == "rivet"


# The server's certificate is for localhost, and is signed by the authority CA.
@pytest.mark.parametrize(
    ("host", "parameters", "tls", "outcome"),
    [
        ("localhost", "", None, False),
        ("127.0.0.1", "?sslmode=require", None, True),
        ("localhost", "?sslmode=verify-full&sslrootcert=CA", None, True),
        ("localhost", "?sslmode=verify-full", None, "unknown authority"),
        ("localhost", "?sslmode=require", {"mode": "disable"}, False),
        ("127.0.0.1", "?sslmode=disable", {"mode": "require"}, True),
        ("127.0.0.1", "", {"mode": "verify-ca", "ca_file": "CA"}, True),
        ("127.0.0.1", "", {"mode": "verify-ca"}, "unknown authority"),
        ("localhost", "", {"ca_file": "CA"}, True),
        ("127.0.0.1", "", {"ca_file": "CA"}, "127.0.0.1"),
        ("localhost", "", {"mode": "verify-full"}, "unknown authority"),
        ("127.0.0.1", "", {"accept_invalid_certs": True}, True),
        ("127.0.0.1", "", {"accept_invalid_hostnames": True, "ca_file": "CA"}, True),
    ],
)
def test_tls(project: Project, db: Database, host: str, parameters: str, tls: Json | None, outcome: bool | str) -> None:
    authority = server_setting("RIVET_TEST_POSTGRES_CA")
    source: Json = {"url": db.url.replace("127.0.0.1", host) + parameters.replace("CA", authority)}
    if tls:
        source["tls"] = {key: authority if value == "CA" else value for key, value in tls.items()}
    if isinstance(outcome, bool):
        assert session(project, **source)["ssl"] == outcome
    else:
        project.source = {"type": "postgres", **source}
        assert_refused(project, project.export(query=SESSION, code=1), "certificate", outcome, "ca_file")


def test_tls_never_falls_back_to_plaintext(project: Project) -> None:
    url = server_setting("RIVET_TEST_POSTGRES_OLD_URL")
    project.source = {"type": "postgres", "url": url, "tls": {"mode": "require"}}
    assert_refused(project, project.export(query=SESSION, code=1), "refused TLS", "tls.mode")


def test_an_unreachable_server_is_retried_and_transient(pg: Project, db: Database) -> None:
    port = closed_port()
    pg.source["url"] = f"postgresql://rivet:{PASSWORD}@127.0.0.1:{port}/shop"
    result = pg.export(table="t", tuning={"max_retries": 2}, code=2)
    assert_refused(pg, result, f"127.0.0.1:{port}", "refused", "check the host and the port")
    assert pg.summaries()[0]["retries"] == 2


def test_a_silent_server_times_out(pg: Project) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        pg.source["url"] = f"postgresql://rivet:{PASSWORD}@127.0.0.1:{listener.getsockname()[1]}/x?connect_timeout=1"
        assert_refused(pg, pg.export(table="t", tuning={"max_retries": 0}, code=2), "timeout", "connect_timeout")


@pytest.mark.parametrize(
    ("old", "new", "phrases"),
    [
        (PASSWORD, PASSWORD + "x", ["password authentication failed", "check the user, the password"]),
        ("/test_", "/no_", ["does not exist", "check the database's name"]),
        (PASSWORD, f"a/{PASSWORD}", ["percent-encode"]),
        (PASSWORD, f"%zz{PASSWORD}", ["percent-encode"]),
        ("postgresql:", "mysql:", ["rivet.yaml:", "postgresql://"]),
    ],
)
def test_a_wrong_url_is_not_retried(pg: Project, db: Database, old: str, new: str, phrases: list[str]) -> None:
    pg.source["url"] = db.url.replace(old, new)
    pg.env["RIVET_LOG"] = "debug"
    result = pg.export(table="t", code=1)
    assert_refused(pg, result, *phrases)
    assert "retrying" not in result.stderr
    error = json.loads(pg.run("--json-errors", code=1).stderr.splitlines()[-1])
    assert error["exit_class"] == 1 and error["error"] in result.stderr


def test_a_missing_grant_is_named(pg: Project, db: Database, reader: str) -> None:
    db.execute("CREATE TABLE t AS SELECT 1 AS id, 2 AS secret")
    pg.source = {"type": "postgres", **fields(db, user=reader, password=ODD_PASSWORD)}
    assert_refused(pg, pg.export(table="t", code=1), "permission denied", "grant")
    db.execute(f"GRANT SELECT (id) ON t TO {reader}")
    pg.export("--reconcile", table="t", exclude_columns=["secret"])
    assert read_rows(latest_parts(pg.out)) == [{"id": 1}]
