"""Connects to MySQL and MongoDB. Run as `clients.py SOURCE URL TABLE`, it is their floor:
it fetches a table, decodes nothing, and prints the number of rows.

Each function imports its own driver, so that no floor is timed with another's start-up.
"""

import re
import socket
import sys
from typing import Any
from urllib.parse import unquote, urlsplit

_COM_QUIT, _COM_QUERY = b"\x01", b"\x03"


def connect_mysql(url: str, **options: object) -> Any:
    import pymysql  # type: ignore[import-untyped]

    parts = urlsplit(url)
    login = {"user": unquote(parts.username or ""), "password": unquote(parts.password or "")}
    return pymysql.connect(
        host=parts.hostname, port=parts.port, database=parts.path[1:], autocommit=True, **login, **options
    )


def connect_mongo(url: str) -> Any:
    from pymongo import MongoClient  # type: ignore[import-not-found, unused-ignore]

    return MongoClient(url)


def _drain_mysql(url: str, table: str) -> int:
    """The driver only logs in: its row parser is slower than the server."""
    db = connect_mysql(url, defer_connect=True)
    with socket.create_connection((db.host, db.port)) as wire:
        db.connect(wire)
        count = "SELECT concat('rows=', found_rows(), ';')"
        for command in (_COM_QUERY + f"SELECT * FROM {table}".encode(), _COM_QUERY + count.encode(), _COM_QUIT):
            wire.sendall(len(command).to_bytes(4, "little") + command)
        tail = b""
        while received := wire.recv(1 << 20):
            tail = (tail + received[-100:])[-100:]
    return int(re.findall(rb"rows=(\d+);", tail)[-1])


def _drain_mongo(url: str, table: str) -> int:
    rows = 0
    with connect_mongo(url) as client:
        for batch in client.get_database()[table].find_raw_batches():
            offset = 0
            # A document starts with its length.
            while offset < len(batch):
                offset += int.from_bytes(batch[offset : offset + 4], "little")
                rows += 1
    return rows


if __name__ == "__main__":
    print({"mysql": _drain_mysql, "mongo": _drain_mongo}[sys.argv[1]](*sys.argv[2:4]))
