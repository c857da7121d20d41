"""The file behind a registry or a memory: JSON records in SQLite, which several processes may share."""

from __future__ import annotations

import json
import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from agent_reach.errors import StoreError

File = str | os.PathLike[str]
FORMAT_VERSION = 1
_APPLICATION_IDS = {"registry": 0x41525247, "memory": 0x41524D4D}


class Records:
    """Records on named shelves, each in the order first put. Without a path they last as long as the process."""

    def __init__(self, path: File | None, holds: Literal["registry", "memory"]) -> None:
        self._path = None if path is None else Path(path).expanduser().absolute()
        self._holds = holds
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._pid = os.getpid()
        with self.changing() as connection:
            self._prepare(connection)

    def get(self, shelf: str, key: str) -> Any:
        with self._open() as connection:
            row = connection.execute(
                "SELECT value FROM records WHERE shelf = ? AND key = ?", (shelf, key)
            ).fetchone()
        return json.loads(row[0]) if row else None

    def all(self, shelf: str) -> dict[str, Any]:
        with self._open() as connection:
            rows = connection.execute("SELECT key, value FROM records WHERE shelf = ? ORDER BY id", (shelf,))
            return {key: json.loads(value) for key, value in rows}

    def put(self, shelf: str, key: str, value: Any) -> None:
        with self._open() as connection:
            connection.execute(
                "INSERT INTO records (shelf, key, value) VALUES (?, ?, ?) "
                "ON CONFLICT (shelf, key) DO UPDATE SET value = excluded.value",
                (shelf, key, json.dumps(value)),
            )

    def update(self, shelf: str, key: str, **fields: Any) -> None:
        with self.changing():
            self.put(shelf, key, {**(self.get(shelf, key) or {}), **fields})

    def delete(self, shelf: str, key: str) -> None:
        with self._open() as connection:
            connection.execute("DELETE FROM records WHERE shelf = ? AND key = ?", (shelf, key))

    @contextmanager
    def changing(self) -> Iterator[sqlite3.Connection]:
        """What happens inside is applied whole or not at all, and nobody else writes meanwhile."""
        with self._open() as connection:
            if connection.in_transaction:
                yield connection
                return
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield connection

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                # SQLite forbids carrying a file's connection across a fork.
                if self._connection is None or (self._path and self._pid != os.getpid()):
                    self._connection, self._pid = self._connect(), os.getpid()
                yield self._connection
            except (sqlite3.Error, OSError) as error:
                raise StoreError(f"Cannot use {self._path} as a {self._holds}: {error}.") from None

    def _connect(self) -> sqlite3.Connection:
        if self._path and not self._path.exists():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
        connection = sqlite3.connect(
            self._path or ":memory:", 30, isolation_level=None, check_same_thread=False
        )
        weakref.finalize(self, connection.close)
        connection.execute("PRAGMA secure_delete = ON")
        return connection

    def _prepare(self, connection: sqlite3.Connection) -> None:
        ours = _APPLICATION_IDS[self._holds]
        if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            connection.execute(
                "CREATE TABLE records (id INTEGER PRIMARY KEY, shelf TEXT, key TEXT, value TEXT, UNIQUE (shelf, key))"
            )
            connection.execute(f"PRAGMA application_id = {ours}")
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        if connection.execute("PRAGMA application_id").fetchone()[0] != ours:
            raise StoreError(f"{self._path} holds something other than a {self._holds}. Name another file.")
        if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
            raise StoreError(
                f"{self._path} is in {self._holds} format {version}, which is newer than this release reads: "
                "upgrade Agent-Reach."
            )
