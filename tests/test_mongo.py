"""Exports of MongoDB collections, read back with pyarrow and compared by pymongo's own Extended JSON."""

import contextlib
import datetime
import json
import math
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from bson import Binary, Decimal128, Int64, MaxKey, MinKey, ObjectId, Regex, Timestamp, json_util
from pymongo import MongoClient
from pymongo.database import Database
from support.outputs import Json, delivered_parts, globbed_parts, latest_parts, read_part, read_rows
from support.processes import wait_until
from support.project import Project
from support.servers import PASSWORD, closed_port, server_setting

Mongo = Database[Json]

MOMENT = datetime.datetime(2024, 2, 29, 1, 2, 3, 4000)
PAGINGS = [({}, 1), ({"page_size": 7}, 1), ({"page_size": 7}, 3), ({"page_size": 7, "read_concern": "snapshot"}, 3)]


@pytest.fixture
def mongo(project: Project) -> Iterator[Mongo]:
    """An empty database, which `project` reads. Its name is the plugin's appName too."""
    url, name = server_setting("RIVET_TEST_MONGO_URL"), f"t_{uuid.uuid4().hex}"
    project.source = {
        "type": "mongo",
        "url": url.replace("/test?", f"/{name}?appName={name}&"),
        "environment": "local",
        "tuning": {"retry_backoff_ms": 1},
    }
    with MongoClient[Json](url) as client:
        yield client[name]
        client.drop_database(name)


@contextlib.contextmanager
def failing(mongo: Mongo, command: str, mode: Json, **failure: Any) -> Iterator[None]:
    data = {"appName": mongo.name, "failCommands": [command], **failure}
    mongo.client.admin.command("configureFailPoint", "failCommand", mode=mode, data=data)
    try:
        yield
    finally:
        mongo.client.admin.command("configureFailPoint", "failCommand", mode="off")


def fill(mongo: Mongo, numbers: range) -> None:
    mongo.c.insert_many({"_id": n, "n": n} for n in numbers)


def exported(parts: list[Path]) -> list[int]:
    return sorted(json.loads(row["document"])["n"] for row in read_rows(parts))


@pytest.mark.parametrize("file_format", ["parquet", "csv"])
@pytest.mark.parametrize("flavour", ["relaxed", "canonical"])
def test_documents_parse_back_to_what_is_stored(mongo: Mongo, project: Project, flavour: str, file_format: str) -> None:
    document = {
        "_id": ObjectId("65e000000000000000abcdef"),
        "text": 'a "b",\n\\ \x00 é 🙂',
        "numbers": [1, Int64(2**63 - 1), 0.1, 1e300, -math.inf, Decimal128("-1234567890123456789012345678.901230")],
        "times": [MOMENT, datetime.datetime(1969, 1, 1), Timestamp(5, 6)],
        "rare": {"a.b": Binary(b"\xff\x00", 128), "": Regex("^a", "im"), "none": None, "ends": [MinKey(), MaxKey()]},
    }
    mongo.c.insert_one(document)
    project.source["mongo"] = {"json": flavour}
    project.export("--validate", "--reconcile", table="c", format=file_format)

    [row] = read_rows(latest_parts(project.out))
    assert list(row) == ["_id", "document"]
    assert row["_id"] == "65e000000000000000abcdef"
    assert json_util.loads(row["document"]) == mongo.c.find_one()
    assert json.loads(row["document"])["numbers"][0] == {"relaxed": 1, "canonical": {"$numberInt": "1"}}[flavour]


@pytest.mark.parametrize(("settings", "parallel"), PAGINGS)
def test_mixed_ids_come_out_whole(mongo: Mongo, project: Project, settings: Json, parallel: int) -> None:
    ids: list[Any] = [MinKey(), None, math.nan, True, MaxKey()]
    for i in range(10):
        ids += [i, i + 0.5, str(i), {"k": i}, Binary(bytes([i])), ObjectId(), MOMENT + datetime.timedelta(i)]
    mongo.c.insert_many({"_id": value, "n": n} for n, value in enumerate(ids))
    project.source["mongo"] = settings
    project.export("--validate", "--reconcile", table="c", parallel=parallel)

    parts = latest_parts(project.out)
    assert exported(parts) == exported(globbed_parts(project.out)) == list(range(75))
    assert sorted(read_part(part).num_rows for part in parts) == ([5] + [7] * 10 if settings else [75])
    assert project.state("SELECT mode FROM export_metrics")[0]["mode"] == ("keyset" if settings else "full")


@pytest.mark.parametrize(("settings", "parallel"), PAGINGS[:2])
def test_an_empty_collection_succeeds(mongo: Mongo, project: Project, settings: Json, parallel: int) -> None:
    mongo.create_collection("c")
    project.source["mongo"] = settings
    project.export("--validate", "--reconcile", table="c", parallel=parallel)
    assert read_rows(latest_parts(project.out)) == []


def test_parallel_without_pages_says_that_it_uses_one_connection(mongo: Mongo, project: Project) -> None:
    fill(mongo, range(20))
    assert "one connection" in project.export(table="c", parallel=2).stderr
    assert exported(latest_parts(project.out)) == list(range(20))


def test_resume_reads_only_higher_ids(mongo: Mongo, project: Project) -> None:
    project.source["mongo"] = {"page_size": 7, "resume": True}
    fill(mongo, range(20))
    project.export(table="c")
    project.run()
    fill(mongo, range(20, 30))
    mongo.c.insert_many([{"_id": "text sorts above numbers", "n": 30}, {"_id": -1, "n": -1}])
    project.run("--reconcile")
    assert exported(latest_parts(project.out)) == list(range(20, 31))
    assert exported(delivered_parts(project.out)) == exported(globbed_parts(project.out)) == list(range(31))

    project.rivet("state", "reset", "-e", "t")
    project.run()
    assert exported(latest_parts(project.out)) == list(range(-1, 31))


@pytest.mark.parametrize("failure", [{"closeConnection": True}, {"errorCode": 189}], ids=["lost", "stepped down"])
@pytest.mark.parametrize("settings", [{}, {"page_size": 400}], ids=["one cursor", "paged"])
def test_a_failure_in_mid_read_doubles_no_row(mongo: Mongo, project: Project, settings: Json, failure: Json) -> None:
    mongo.c.insert_many({"_id": n, "n": n, "filler": "x" * 10_000} for n in range(1000))
    project.source["mongo"] = settings
    # By then some batches have reached the host.
    with failing(mongo, "getMore", {"skip": 2}, **failure):
        project.source["tuning"]["retry_backoff_ms"] = 200
        project.configure({"table": "c", "tuning": {"max_retries": 10}})
        running = project.start("run", "--reconcile")
        wait_until(lambda: "retrying" in running.stderr(), "a retry")
    running.wait()
    assert exported(latest_parts(project.out)) == exported(globbed_parts(project.out)) == list(range(1000))


def test_a_real_step_down_is_outlasted(mongo: Mongo, project: Project) -> None:
    fill(mongo, range(100))
    project.source["mongo"] = {"page_size": 5}
    project.source["url"] += "&serverSelectionTimeoutMS=300&heartbeatFrequencyMS=500"
    project.configure({"table": "c", "tuning": {"max_retries": 12, "retry_backoff_ms": 50}})
    admin = mongo.client.admin
    with MongoClient[Json](server_setting("RIVET_TEST_MONGO_URL"), directConnection=True) as direct:
        with failing(mongo, "find", {"skip": 25}, blockConnection=True, blockTimeMS=200):
            running = project.start("run")
            wait_until(lambda: any(project.out.rglob("*")), "the first page")
            admin.command("replSetStepDown", 60, force=True)
            wait_until(lambda: "retrying" in running.stderr(), "a retry")
            direct.admin.command("replSetFreeze", 0)
        running.wait()
    assert exported(latest_parts(project.out)) == exported(globbed_parts(project.out)) == list(range(100))


def test_a_killed_host_leaves_no_cursor(mongo: Mongo, project: Project) -> None:
    mongo.c.insert_many({"filler": "x" * 100_000} for _ in range(400))
    project.configure({"table": "c", "tuning": {"batch_size": 5, "throttle_ms": 500}})
    pipeline: list[Json] = [{"$currentOp": {"idleCursors": True}}, {"$match": {"cursor": {"$exists": True}}}]
    pipeline.append({"$match": {"ns": f"{mongo.name}.c"}})
    running = project.start("run")
    wait_until(lambda: list(mongo.client.admin.aggregate(pipeline)), "a cursor")
    running.process.kill()
    wait_until(lambda: not list(mongo.client.admin.aggregate(pipeline)), "the cursor to be killed")


@pytest.mark.parametrize(
    ("settings", "export", "words"),
    [
        ({}, {"table": "missing"}, 'no collection "missing"'),
        ({}, {"query": "{}"}, "does not support query"),
        ({}, {"table": "c", "mode": "chunked"}, "does not support mode: chunked"),
        ({"json": "strict"}, {"table": "c"}, "relaxed"),
        ({"resume": True}, {"table": "c"}, "resume needs page_size"),
        ({"page_size": 5, "resume": True}, {"table": "c", "parallel": 2}, "exclude each other"),
        ({"page_size": 5}, {"table": "c", "destination": {"type": "stdout"}}, "cannot write to stdout"),
    ],
)
def test_bad_configs_publish_nothing(mongo: Mongo, project: Project, settings: Json, export: Json, words: str) -> None:
    fill(mongo, range(3))
    project.source["mongo"] = settings
    project.configure(export)
    result = project.run(code=1)
    assert words in result.stderr
    assert not result.output and not globbed_parts(project.out)


@pytest.mark.usefixtures("mongo")
def test_a_bad_password_is_permanent_and_a_closed_port_transient(project: Project) -> None:
    project.source["url"] = project.source["url"].replace(PASSWORD, PASSWORD + "x")
    assert "check the user and the password" in project.export(table="c", code=1).stderr
    project.source["url"] = f"mongodb://rivet:{PASSWORD}@127.0.0.1:{closed_port()}/d?serverSelectionTimeoutMS=100"
    assert "connection refused" in project.export(table="c", code=2).stderr
