"""The tables of a state file of format 1 or 2."""

import functools
import sqlite3

from deciban.protocol.events import event_in
from deciban.storage.history import index_keys
from deciban.storage.migrations import FORMAT

_FROM_1 = """
BEGIN;
ALTER TABLE resets RENAME TO former;
CREATE TABLE schemas (id TEXT PRIMARY KEY, fields BLOB NOT NULL);
CREATE TABLE resets (
    die TEXT, request TEXT, reply BLOB NOT NULL, time REAL NOT NULL, PRIMARY KEY (die, request)
) WITHOUT ROWID;
CREATE TABLE sources (
    die TEXT, source TEXT, seen BLOB NOT NULL, PRIMARY KEY (die, source)
) WITHOUT ROWID;
INSERT INTO resets SELECT json_extract(CAST(reply AS TEXT), '$.die') AS die, request, reply,
    strftime('%s') FROM former WHERE die IS NOT NULL;
DROP TABLE former;
ALTER TABLE history ADD die TEXT;
ALTER TABLE history ADD sort INTEGER;
ALTER TABLE history ADD time REAL;
UPDATE history SET die = key_of(payload, 0), sort = key_of(payload, 1), time = key_of(payload, 2);
CREATE INDEX history_by_die ON history (die, sort, number, time);
CREATE INDEX history_by_sort ON history (sort, number, time);
CREATE INDEX history_by_time ON history (sort, time);
INSERT INTO settings SELECT 'session', json_object('holder', value, 'client_id', value, 'filters',
    json(ifnull((SELECT CAST(value AS TEXT) FROM settings WHERE name = 'filters'), '[]')))
    FROM settings WHERE name = 'client_id';
DELETE FROM settings WHERE name IN ('client_id', 'filters');
PRAGMA user_version = 2;
COMMIT;
"""


def upgrade(database: sqlite3.Connection) -> None:
    """Each step is one transaction, so a crash leaves the file whole in some format."""
    [(version,)] = database.execute("PRAGMA user_version")
    if version == 1:
        keys = functools.lru_cache(1)(lambda payload: index_keys(event_in(payload)))
        database.create_function("key_of", 2, lambda payload, place: keys(payload)[place])
        database.executescript(_FROM_1)
    if version < FORMAT:  # The same tables, but rows that an earlier release could not read.
        database.execute(f"PRAGMA user_version = {FORMAT}")


def has_schemas(database: sqlite3.Connection) -> bool:
    """A file that is only being read may still be of format 1."""
    [(version,)] = database.execute("PRAGMA user_version")
    return bool(version > 1)
