"""DB-API 2.0 (PEP 249): cursors, type objects and constructors."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, time
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from .errors import InterfaceError, ProgrammingError

if TYPE_CHECKING:
    from ._connection import Connection
    from ._native import Field
    from ._results import Result

# The first whose prefix an Arrow format has.
TYPE_NAMES = {
    "n": "NULL",
    "b": "BOOLEAN",
    "c": "TINYINT",
    "s": "SMALLINT",
    "i": "INT",
    "l": "BIGINT",
    "C": "UTINYINT",
    "S": "USMALLINT",
    "I": "UINT",
    "L": "UBIGINT",
    "f": "FLOAT",
    "g": "DOUBLE",
    "d": "DECIMAL",
    "u": "STRING",
    "U": "STRING",
    "vu": "STRING",
    "td": "DATE",
    "tt": "TIME",
    "ts": "TIMESTAMP",
    "t": "INTERVAL",
    "+s": "STRUCT",
    "+m": "MAP",
    "+u": "UNION",
    "+": "LIST",
    "": "BINARY",
}


class TypeGroup:
    """Equals the `type_code` of every column of its kind."""

    def __init__(self, *names: str) -> None:
        self._names = names

    def __eq__(self, other: object) -> bool:
        return other is self or (isinstance(other, str) and other in self._names)

    def __hash__(self) -> int:
        return hash(self._names)

    def __repr__(self) -> str:
        return f"<nyala.TypeGroup {', '.join(self._names)}>"


STRING = TypeGroup("STRING")
BINARY = TypeGroup("BINARY")
NUMBER = TypeGroup("BOOLEAN", "FLOAT", "DOUBLE", "DECIMAL", *(TYPE_NAMES[form] for form in "csilCSIL"))
DATETIME = TypeGroup("DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "INTERVAL")
ROWID = TypeGroup()

Date, Time, Timestamp, Binary = date, time, datetime, bytes


def TimestampFromTicks(ticks: float) -> datetime:
    """In local time, as PEP 249 has it, and aware, so that it stays the same instant."""
    return datetime.fromtimestamp(ticks, UTC).astimezone()


def DateFromTicks(ticks: float) -> date:
    return TimestampFromTicks(ticks).date()


def TimeFromTicks(ticks: float) -> time:
    return TimestampFromTicks(ticks).time()


class Column(NamedTuple):
    """An item of `Cursor.description`."""

    name: str
    type_code: str
    display_size: None = None
    internal_size: None = None
    precision: int | None = None
    scale: int | None = None
    null_ok: bool = True


def _describe(field: Field) -> Column:
    name, form, is_nullable = field
    type_name = next(found for prefix, found in TYPE_NAMES.items() if form.startswith(prefix))
    if type_name == "DECIMAL":
        precision, scale = map(int, form[2:].split(",")[:2])
        return Column(name, type_name, precision=precision, scale=scale, null_ok=is_nullable)
    has_zone = type_name == "TIMESTAMP" and not form.endswith(":")
    return Column(name, "TIMESTAMPTZ" if has_zone else type_name, null_ok=is_nullable)


class Cursor:
    """From `Connection.cursor`. It holds all rows of its last statement, so any number of cursors can be open."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.arraysize = 1
        self.description: list[Column] | None = None
        self.rowcount = -1
        """How many rows the last statement gave or changed, or -1."""
        self._rows: Iterator[tuple[Any, ...]] | None = None
        self._closed = False

    def _check_open(self) -> None:
        if self._closed:
            raise InterfaceError("the cursor is closed")
        self.connection._check_open()

    def _reset(self) -> None:
        self._check_open()
        self.description, self.rowcount, self._rows = None, -1, None

    def _take(self, result: Result) -> None:
        if fields := result._source.fields():
            self.description, self.rowcount, self._rows = list(map(_describe, fields)), len(result), iter(result)
        elif result.changed_rows is not None:
            self.rowcount = result.changed_rows

    def execute(self, query: str, params: Sequence[object] | None = None) -> Self:
        self._reset()
        self._take(self.connection.sql(query, params))
        return self

    def executemany(self, query: str, rows: Iterable[Sequence[object]]) -> Self:
        """Runs one statement for each set of parameters. `Table.upsert` is far faster."""
        self._reset()
        counts = [self.connection.sql(query, params).changed_rows for params in rows]
        self.rowcount = -1 if None in counts else sum(filter(None, counts))
        return self

    def _remaining(self) -> Iterator[tuple[Any, ...]]:
        self._check_open()
        if self._rows is None:
            raise ProgrammingError("the cursor has not run a statement that gives rows")
        return self._rows

    def fetchone(self) -> tuple[Any, ...] | None:
        return next(self._remaining(), None)

    def fetchmany(self, size: int | None = None) -> list[tuple[Any, ...]]:
        count = self.arraysize if size is None else size
        if count < 0:
            raise ProgrammingError(f"cannot fetch {count} rows")
        return list(islice(self._remaining(), count))

    def fetchall(self) -> list[tuple[Any, ...]]:
        return list(self._remaining())

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[Any, ...]:
        return next(self._remaining())

    def setinputsizes(self, sizes: object) -> None:
        """Does nothing, as PEP 249 allows."""

    def setoutputsize(self, size: int, column: int | None = None) -> None:
        """Does nothing, as PEP 249 allows."""

    def close(self) -> None:
        self._closed, self._rows = True, None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
