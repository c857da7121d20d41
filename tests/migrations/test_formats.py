"""Opening a store applies the missing steps, and refuses data that is newer or someone else's."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from projects import add, contents, shop_runs

from agent_reach.errors import StoreError
from agent_reach.migrations import neo4j as neo4j_module
from agent_reach.migrations import sqlite as sqlite_module
from agent_reach.migrations.steps import steps
from agent_reach.store.opening import open_store


def set_format(db, store, version):
    if "://" in db:
        store.connection.write("MATCH (f:ReachFormat) SET f.version = $version", version=version)
    else:
        with closing(sqlite3.connect(db)) as file:
            file.execute(f"PRAGMA user_version = {version}")


def with_step(monkeypatch, sqlite, neo4j):
    """As a later release would have it."""
    monkeypatch.setattr(sqlite_module, "steps", lambda store: [*steps(store), sqlite])
    monkeypatch.setattr(neo4j_module, "steps", lambda store: [*steps(store), neo4j])


def test_a_later_step_is_applied_once_and_this_release_then_refuses_the_data(db, store, project, cli):
    add(store, project, shop_runs(6))
    before, known = contents(store, project), store.migrated[1]
    try:
        with pytest.MonkeyPatch.context() as later:
            with_step(later, "CREATE TABLE later (a);\n", "MERGE (:Later);\n")
            assert f"from format version {known} to {known + 1}" in cli("migrate", "--db", db).stdout
            assert "Already" in cli("migrate", "--db", db).stdout
        with pytest.raises(StoreError, match="Upgrade Agent-Reach"):
            open_store(db)
        assert contents(store, project) == before
    finally:
        set_format(db, store, known)


def test_a_step_that_fails_is_not_recorded(db, store):
    with pytest.MonkeyPatch.context() as later:
        with_step(later, "CREATE TABLE later (a);\nNONSENSE;\n", "MERGE (:Later);\nNONSENSE;\n")
        with pytest.raises(StoreError, match="NONSENSE"):
            open_store(db)
    with closing(open_store(db)) as again:
        assert again.migrated == (store.migrated[1],) * 2


def test_several_processes_may_be_first_at_once(db):
    if "://" in db:
        with closing(open_store(db)) as store:
            store.connection.write("MATCH (f:ReachFormat) DELETE f")
            store.connection.write("DROP CONSTRAINT reach_wording")

    def migrate(_):
        with closing(open_store(db)) as store:
            return store.migrated

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(migrate, range(4)))
    assert min(found)[0] == 0
    assert {after for _, after in found} == {migrate(0)[0]}


def test_another_programs_file_is_refused_and_untouched(tmp_path):
    database, text = tmp_path / "theirs.db", tmp_path / "notes.txt"
    with closing(sqlite3.connect(database)) as file:
        file.execute("CREATE TABLE runs (a)")
    text.write_text("These are my notes, and no database at all.\n" * 20)
    for path, cause in ((database, "another program's"), (text, "not a database")):
        before = path.read_bytes()
        with pytest.raises(StoreError, match=cause):
            open_store(str(path))
        assert path.read_bytes() == before


def test_only_servers_before_5_26_are_refused():
    for version in ("5.26.0", "5.27-aura", "2026.08.1"):
        neo4j_module.refuse_old_server(version, "there")
    for version in ("4.4.40", "5.9.0"):
        with pytest.raises(StoreError, match=r"5\.26 or later"):
            neo4j_module.refuse_old_server(version, "there")
