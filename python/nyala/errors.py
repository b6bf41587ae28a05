"""The exceptions: those of DB-API 2.0, and finer ones under them. Each has the library's or the server's message."""

from typing import NamedTuple


class Counts(NamedTuple):
    """What a write did to how many rows."""

    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    ignored: int = 0
    """Their key was already present, or absent, and the write was told to let that pass."""
    late: int = 0
    """They lost to a higher value of the table's sequence column."""
    failed: int = 0


class Warning(UserWarning):
    """A statement succeeded, but not for every row. It is issued through the `warnings` module."""


class Error(Exception):
    """The base of all of Nyala's errors."""

    counts: Counts | None = None
    """For a write to a table, what was done before it failed."""


class InterfaceError(Error):
    """A connection, cursor or stream was used after its end, or a transaction after it had failed."""


class DatabaseError(Error):
    """The base of the errors that the database reports."""


class DataError(DatabaseError):
    """A value would be altered by its column or by its Python type, or is over a limit."""


class IntegrityError(DatabaseError):
    """A duplicate or missing key, NULL in a NOT NULL column, or a key in no partition."""


class InternalError(DatabaseError):
    """The database is not in a sound state."""


class CorruptionError(InternalError):
    """Stored data is damaged."""


class NotSupportedError(DatabaseError):
    """A statement or a type that Nyala does not have."""


class ProgrammingError(DatabaseError):
    """Bad SQL, a bad argument, or a call that the connection's state does not allow."""


class NotFoundError(ProgrammingError):
    """No such directory, database, table or column."""


class AlreadyExistsError(ProgrammingError):
    """A table or database has that name."""


class OperationalError(DatabaseError):
    """A failure that is not the program's fault."""


class AccessDeniedError(OperationalError):
    """The login failed, or the user lacks a permission."""


class CancelledError(OperationalError):
    """The call was stopped by `Connection.interrupt`, `Connection.close`, or a SIGINT whose handler raised nothing."""


class ConflictError(OperationalError):
    """Another writer came first. Try the transaction again."""


class UnavailableError(OperationalError):
    """A server is out of reach or too busy, or another process holds the directory."""


class TimedOutError(OperationalError):
    """No answer came in time. A write may have taken effect."""


class StorageError(OperationalError):
    """A disk failed or is full."""


class ColumnsChangedError(OperationalError):
    """The table was altered among changes that were being read into one frame."""


# By nyala_code.
_CLASSES: dict[int, type[Error]] = {
    2: ProgrammingError,
    3: NotFoundError,
    4: AlreadyExistsError,
    5: DataError,
    6: IntegrityError,
    7: NotSupportedError,
    8: AccessDeniedError,
    9: CancelledError,
    10: ConflictError,
    11: UnavailableError,
    12: TimedOutError,
    13: StorageError,
    14: CorruptionError,
    15: InterfaceError,
    16: ColumnsChangedError,
}


def _from_library(code: int, message: bytes, counts: tuple[int, ...] | None) -> Error:
    """Called by the extension."""
    error = _CLASSES.get(code, DatabaseError)(message.decode(errors="replace"))
    if counts is not None:
        error.counts = Counts(*counts)
    return error
