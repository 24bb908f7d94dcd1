"""The state file as a file: its format, creating it, checking it, locking it and copying it."""

import contextlib
import os
import secrets
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import msgspec
import platformdirs

from deciban.errors import InputError, ServiceError, StorageTrouble
from deciban.storage import history
from deciban.storage.migrations import FORMAT, tables
from deciban.storage.session import Session

APPLICATION = int.from_bytes(b"dBan")

SCHEMA = f"""
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {FORMAT};
BEGIN;
CREATE TABLE settings (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE models (digest TEXT PRIMARY KEY, name TEXT NOT NULL, definition BLOB NOT NULL);
CREATE TABLE schemas (id TEXT PRIMARY KEY, fields BLOB NOT NULL);
CREATE TABLE dice (id INTEGER PRIMARY KEY, sweep INTEGER NOT NULL, changes BLOB NOT NULL);
CREATE TABLE journal (id INTEGER PRIMARY KEY, time REAL NOT NULL, entries BLOB NOT NULL);
{history.TABLE}
CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT, die TEXT, payload BLOB);
CREATE TABLE packets (count INTEGER PRIMARY KEY, packets BLOB NOT NULL);
CREATE TABLE resets (
    die TEXT, request TEXT, reply BLOB NOT NULL, time REAL NOT NULL, PRIMARY KEY (die, request)
) WITHOUT ROWID;
CREATE TABLE sources (
    die TEXT, source TEXT, seen BLOB NOT NULL, PRIMARY KEY (die, source)
) WITHOUT ROWID;
COMMIT;
"""
_HOLD = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE; COMMIT"


def default_path(host: str, port: int, prefix: str) -> Path:
    host = "localhost" if host in ("127.0.0.1", "::1") else host
    name = "_".join(quote(str(part), safe="") for part in (host, port, prefix))
    return platformdirs.user_state_path("deciban") / f"{name}.db"


@contextlib.contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns SQLite's errors into ones that name the file."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_ERROR:
            raise damaged(path, error) from None
        raise StorageTrouble(f"cannot use the state file {path}: {error}.") from None
    except sqlite3.DatabaseError as error:
        raise damaged(path, error) from None


def damaged(path: Path, cause: object) -> ServiceError:
    return ServiceError(
        f"the state file {path} is damaged ({cause}), and has been left as it is. "
        "Start from a backup, or move it away to start from nothing."
    )


def lock(path: Path) -> sqlite3.Connection:
    """Held until closed, or until the process dies. Readers of the state file are not kept out."""
    with explained(path):
        holder = sqlite3.connect(f"{path.resolve()}.lock", timeout=0.5, isolation_level=None)
        try:
            holder.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            holder.close()
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise ServiceError(f"another worker is using the state file {path}.") from None
    return holder


def in_use(path: Path) -> bool:
    try:
        lock(path).close()
    except ServiceError:
        return True
    return False


def open_for_reading(path: Path) -> sqlite3.Connection:
    """Works beside a running worker, and never changes the file."""
    if not path.is_file():
        raise InputError(f"there is no state file {path}. Name it with --state.")
    with explained(path):
        database = _read_only(path.resolve())
        try:
            [(application,)] = database.execute("PRAGMA application_id")
            [(version,)] = database.execute("PRAGMA user_version")
            if application != APPLICATION:
                raise damaged(path, "it is empty, or another program's")
            if version > FORMAT:
                raise ServiceError(f"the state file {path} has format {version}. Upgrade deciban.")
        except BaseException:
            database.close()
            raise
    return database


def _read_only(path: Path) -> sqlite3.Connection:
    """Readers share an index of the WAL, in a file beside it that a worker always has open.

    Where that is not there and cannot be made, no worker is running, so nothing need be shared.
    """
    address = f"{path.as_uri()}?mode=ro"
    if Path(f"{path}-shm").exists() or os.access(path.parent, os.W_OK):
        return sqlite3.connect(address, uri=True, isolation_level=None)
    if not Path(f"{path}-wal").exists():
        return sqlite3.connect(f"{address}&immutable=1", uri=True, isolation_level=None)
    database = sqlite3.connect(f"{address}&vfs=unix-none", uri=True, isolation_level=None)
    database.execute("PRAGMA locking_mode = EXCLUSIVE")  # Keeps the index in memory.
    return database


def open_for_writing(path: Path) -> sqlite3.Connection:
    """For the holder of the lock. Creates the file if it is absent, and checks it if not."""
    with explained(path):
        if not path.exists():
            with _drafting(path) as draft:
                draft.executescript(SCHEMA)
                _put_session(draft, Session.new())
        if _is_a_backup(path):
            _remove_wal(path)
        with contextlib.closing(open_for_reading(path)) as reader:
            [(verdict,)] = reader.execute("PRAGMA quick_check(1)")
        if verdict != "ok":
            raise damaged(path, verdict.splitlines()[-1])
        database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
            "PRAGMA secure_delete = OFF; PRAGMA journal_size_limit = 67108864"
        )
        tables.upgrade(database)
    return database


def back_up(path: Path, copy: Path) -> None:
    """A consistent copy of a state file, in use or not.

    The copy has no `log`, so a worker started on it begins a new one. Otherwise it would give the
    ids of decisions made after the backup to different decisions.
    """
    if copy.exists():
        raise InputError(f"{copy} exists already. Choose a new name for the backup.")
    with (
        contextlib.closing(open_for_reading(path)) as original,
        explained(copy),
        _drafting(copy) as draft,
    ):
        original.execute("BEGIN").execute("SELECT count(*) FROM settings")  # One moment of it.
        original.backup(draft, pages=10_000, progress=lambda *_: None)  # Ctrl-C gets its turn.
        draft.execute("PRAGMA journal_mode = OFF")
        # It keeps its format, so that the release which made the original can open it.
        for (stored,) in draft.execute(
            "SELECT value FROM settings WHERE name = 'session'"
        ).fetchall():
            session = msgspec.json.decode(stored, type=Session)
            # The original goes on, and takes the markers and packets that this one would expect.
            _put_session(draft, Session(session.holder, session.client_id, session.filters))
        draft.executescript("DELETE FROM settings WHERE name = 'log'; DELETE FROM packets")


def _put_session(database: sqlite3.Connection, session: Session) -> None:
    database.execute("REPLACE INTO settings VALUES ('session', ?)", [msgspec.json.encode(session)])


@contextlib.contextmanager
def _drafting(path: Path) -> Iterator[sqlite3.Connection]:
    """A new database that takes its name only when whole, so that a crash leaves no half of one."""
    _remove_abandoned_drafts(path.parent)
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}.draft")
    try:
        draft.touch(0o600)
        with contextlib.closing(sqlite3.connect(draft, isolation_level=None)) as database:
            database.executescript(_HOLD)
            yield database
        _remove_wal(path)
        _sync(draft)
        draft.replace(path)
        _sync(path.parent)  # Or a power cut could take the name back.
    finally:
        draft.unlink(missing_ok=True)


def _is_a_backup(path: Path) -> bool:
    """One that no worker has opened yet: SQLite's header says that it has never had a WAL."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(20).endswith(b"\x01\x01")
    return False


def _remove_wal(path: Path) -> None:
    """It was left by an earlier file of this name, and SQLite would mix the two."""
    for stale in ("-wal", "-shm"):
        Path(f"{path}{stale}").unlink(missing_ok=True)


def _sync(path: Path) -> None:
    if os.name != "posix":  # Windows cannot open a folder, and keeps a journal of its names.
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _remove_abandoned_drafts(folder: Path) -> None:
    """A draft that is being written is locked; one that is not was left by a killed process."""
    for draft in folder.glob(f"*.{'[0-9a-f]' * 8}.draft"):
        with contextlib.suppress(OSError, sqlite3.Error):
            if time.time() - draft.stat().st_mtime < 1:  # It may be about to take its name.
                continue
            with contextlib.closing(sqlite3.connect(draft, timeout=0)) as database:
                try:
                    database.executescript(_HOLD)
                except sqlite3.DatabaseError as error:  # Half a database is no database.
                    if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                        continue
            draft.unlink()
