"""A table, written and read without SQL."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

from . import _native
from ._frames import Frame, export_rows, is_column, is_frame
from ._results import Changes, Result, Stream
from ._values import Time, encode_all, encode_parameters, names_of, time_text
from .errors import Counts, ProgrammingError

# nyala_operation
INSERT, UPSERT, UPDATE, DELETE, INSERT_IGNORE, UPDATE_IGNORE, DELETE_IGNORE = range(1, 8)


def _parts_of(key: object, names: Sequence[str]) -> Sequence[object]:
    if isinstance(key, Mapping):
        if set(key) == set(names):
            return [key[name] for name in names]
    elif len(parts := key if isinstance(key, tuple) else (key,)) == len(names) and not isinstance(key, list):
        return parts
    shape = "one value" if len(names) == 1 else f"a tuple of {len(names)} values"
    raise ProgrammingError(f"a key is {shape} or a dict, for {', '.join(names)}; not {key!r}")


def _list_of_keys(keys: object) -> list[object] | None:
    """None for rows that name their own columns."""
    if isinstance(keys, tuple) or not is_column(keys):
        return None if is_frame(keys) else [keys]
    return None if isinstance(keys, Mapping) or is_frame(keys) else list(cast(Iterable[object], keys))


class Table:
    """From `Connection.table`. Rows are matched to its columns by name. A write is atomic, and writes nothing unless
    every value fits its column exactly. Outside a transaction it is durable when it returns."""

    def __init__(self, connection: _native.Connection, name: str) -> None:
        self._connection = connection
        self.name = name
        self._key = self.key

    @property
    def key(self) -> list[str]:
        """The names of the primary key's columns."""
        empty, key_count = self._connection.describe(self.name)
        self._key = Result(empty).columns[:key_count]
        return list(self._key)

    @property
    def columns(self) -> list[str]:
        return Result(self._connection.describe(self.name)[0]).columns

    def __arrow_c_schema__(self) -> object:
        return self._connection.describe(self.name)[0].export_schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """A new scan of the whole table."""
        return self.stream().__arrow_c_stream__()

    def __repr__(self) -> str:
        return f"<nyala.Table {self.name}>"

    def _write(self, operation: int, rows: Frame) -> Counts:
        if is_column(rows) and not is_frame(rows) and not isinstance(rows, Mapping):
            rows = list(cast(Iterable[Mapping[str, Any]], rows))
            if not rows:  # They name no columns, which the library would refuse.
                return Counts()
        return Counts(*self._connection.write(self.name, operation, export_rows(rows)))

    def insert(self, rows: Frame, *, ignore_duplicates: bool = False) -> Counts:
        """Keys that are present raise IntegrityError, after the other rows are written."""
        return self._write(INSERT_IGNORE if ignore_duplicates else INSERT, rows)

    def upsert(self, rows: Frame) -> Counts:
        """Inserts the rows whose keys are new, and sets the given columns of the others."""
        return self._write(UPSERT, rows)

    def update(self, rows: Frame, *, ignore_missing: bool = False) -> Counts:
        """Sets the given columns. Keys that are absent raise IntegrityError, after the other rows are written."""
        return self._write(UPDATE_IGNORE if ignore_missing else UPDATE, rows)

    def delete(self, keys: object, *, ignore_missing: bool = True) -> Counts:
        """Takes rows, of which only the key and a sequence column are read, or one key, or a list of keys."""
        if (listed := _list_of_keys(keys)) is not None:
            names = self.key
            keys = [
                key if isinstance(key, Mapping) else dict(zip(names, _parts_of(key, names), strict=True))
                for key in listed
            ]
        return self._write(DELETE_IGNORE if ignore_missing else DELETE, cast(Frame, keys))

    def get(
        self, key: object, columns: str | Iterable[str] | None = None, as_of: Time | None = None
    ) -> dict[str, Any] | None:
        """The row with that key, if there is one. A key of several columns is a tuple or a dict."""
        rows = self.get_many([key], columns, as_of).to_dicts()
        return rows[0] if rows else None

    def get_many(
        self, keys: Iterable[object], columns: str | Iterable[str] | None = None, as_of: Time | None = None
    ) -> Result:
        """The rows that have those keys, from one snapshot, in the order of the keys."""
        if not is_column(keys):
            raise ProgrammingError(f"keys are a list, not {type(keys).__name__}: get() takes a single one")
        values = encode_all([part for key in keys for part in _parts_of(key, self._key)], "key value")
        return Result(self._connection.get(self.name, tuple(values), names_of(columns), time_text(as_of)))

    def _scan(
        self,
        columns: str | Iterable[str] | None,
        filter: str | None,
        as_of: Time | None,
        params: Sequence[object] | None,
        lazy: bool,
    ) -> Any:
        if filter is not None and not isinstance(filter, str):
            raise ProgrammingError(f'a filter is a condition in SQL, such as "price > ?", not {type(filter).__name__}')
        parameters = encode_parameters(params)
        return self._connection.scan(self.name, names_of(columns), filter, parameters, time_text(as_of), lazy)

    def scan(
        self,
        columns: str | Iterable[str] | None = None,
        filter: str | None = None,
        as_of: Time | None = None,
        *,
        params: Sequence[object] | None = None,
    ) -> Result:
        """The rows of one snapshot, in no particular order. `filter` is a condition in SQL, with `?` for `params`."""
        return Result(self._scan(columns, filter, as_of, params, lazy=False))

    def stream(
        self,
        columns: str | Iterable[str] | None = None,
        filter: str | None = None,
        as_of: Time | None = None,
        *,
        params: Sequence[object] | None = None,
    ) -> Stream:
        """As `scan`, a batch at a time."""
        return Stream(self._scan(columns, filter, as_of, params, lazy=True))

    def changes(
        self, start: Time | None = None, end: Time | None = None, *, consumer: str | None = None, follow: bool = False
    ) -> Changes:
        """`start` is "earliest" (the default: all rows as inserts, and then what changes), "now", a time or a cursor,
        and `end` a time to stop before. A `consumer` keeps its place in the table. `follow` waits for more."""
        stop = time_text(end)
        return Changes(
            time_text(start), lambda at: self._connection.changes(self.name, at, stop, consumer, follow), follow
        )
