"""Nyala, a column store for tables that keep changing.

db = nyala.connect("db")  # or "kudu://host:7051"
prices = db.create_table("prices", frame, key="item")
prices.upsert(newer_frame)
db.sql("SELECT * FROM prices WHERE price > ?", [10]).to_pandas()
"""

from ._connection import Connection, connect
from ._cursor import (
    BINARY,
    DATETIME,
    NUMBER,
    ROWID,
    STRING,
    Binary,
    Column,
    Cursor,
    Date,
    DateFromTicks,
    Time,
    TimeFromTicks,
    Timestamp,
    TimestampFromTicks,
)
from ._frames import Frame
from ._native import version as _version
from ._results import Changes, Result, Stream
from ._table import Table
from .errors import (
    AccessDeniedError,
    AlreadyExistsError,
    CancelledError,
    ColumnsChangedError,
    ConflictError,
    CorruptionError,
    Counts,
    DatabaseError,
    DataError,
    Error,
    IntegrityError,
    InterfaceError,
    InternalError,
    NotFoundError,
    NotSupportedError,
    OperationalError,
    ProgrammingError,
    StorageError,
    TimedOutError,
    UnavailableError,
    Warning,
)

__version__ = _version

apilevel = "2.0"
threadsafety = 2
paramstyle = "qmark"

__all__ = [
    "AccessDeniedError",
    "AlreadyExistsError",
    "BINARY",
    "Binary",
    "CancelledError",
    "Changes",
    "Column",
    "ColumnsChangedError",
    "ConflictError",
    "Connection",
    "CorruptionError",
    "Counts",
    "Cursor",
    "DATETIME",
    "DataError",
    "DatabaseError",
    "Date",
    "DateFromTicks",
    "Error",
    "Frame",
    "IntegrityError",
    "InterfaceError",
    "InternalError",
    "NUMBER",
    "NotFoundError",
    "NotSupportedError",
    "OperationalError",
    "ProgrammingError",
    "ROWID",
    "Result",
    "STRING",
    "StorageError",
    "Stream",
    "Table",
    "Time",
    "TimeFromTicks",
    "TimedOutError",
    "Timestamp",
    "TimestampFromTicks",
    "UnavailableError",
    "Warning",
    "apilevel",
    "connect",
    "paramstyle",
    "threadsafety",
]
