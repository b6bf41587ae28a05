"""Connections to a directory or a cluster."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Self, cast

from . import _native, errors
from ._cursor import Cursor
from ._frames import ArrowSchema, Frame, export_rows
from ._results import Result, Stream
from ._table import INSERT, Table
from ._values import Time, encode_parameters, names_of, time_text

IDLE, IN_TRANSACTION, IN_FAILED_TRANSACTION = range(3)  # nyala_transaction_state


def _warn(messages: Iterable[str]) -> None:
    """Blames the first caller outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    for message in messages:
        warnings.warn(message, errors.Warning, stacklevel=level)


def _quoted(table: str) -> str:
    """A name that the library has accepted, as SQL."""
    import re

    parts = re.findall(
        r'"(?:[^"]|"")*"|`(?:[^`]|``)*`|[^.]+', table.removeprefix("impala::") if "." in table else table
    )
    return ".".join(part if part[0] in '"`' else '"' + part.replace('"', '""') + '"' for part in parts)


class Connection:
    """From `connect`. Threads may share it, and their calls take turns."""

    Warning = errors.Warning
    Error = errors.Error
    InterfaceError = errors.InterfaceError
    DatabaseError = errors.DatabaseError
    DataError = errors.DataError
    OperationalError = errors.OperationalError
    IntegrityError = errors.IntegrityError
    InternalError = errors.InternalError
    ProgrammingError = errors.ProgrammingError
    NotSupportedError = errors.NotSupportedError

    def __init__(self, native: _native.Connection, target: str, autocommit: bool) -> None:
        self._native = native
        self._autocommit = autocommit
        self._closed = False
        self.target = target

    def _run(
        self, query: str, params: Sequence[object] | None, lazy: bool
    ) -> tuple[_native.Batches | _native.Reader, int, list[str]]:
        if not isinstance(query, str):
            raise errors.ProgrammingError(f"a query is text, not {type(query).__name__}")
        try:
            answer = self._native.sql(query, encode_parameters(params), lazy)
        except ValueError as error:
            raise errors.ProgrammingError(f"the query is not valid text: {error}") from None
        if skipped := answer[2][1:]:
            _warn(skipped)
        return answer

    def sql(self, query: str, params: Sequence[object] | None = None) -> Result:
        """Runs statements, and gives all rows of the last. `params` fill `?` or `$1`, and need a single statement."""
        batches, changed_rows, (summary, *skipped) = self._run(query, params, lazy=False)
        result = Result(cast(_native.Batches, batches))
        result.changed_rows = None if changed_rows < 0 else changed_rows
        result.summary, result.warnings = summary, tuple(skipped)
        return result

    def stream(self, query: str, params: Sequence[object] | None = None) -> Stream:
        """As `sql`, but rows are computed as they are read. The connection's next statement ends the stream."""
        return Stream(cast(_native.Reader, self._run(query, params, lazy=True)[0]))

    def table(self, name: str) -> Table:
        """`name` is `t` or `db.t`. Put double quotes around a part that holds a dot."""
        return Table(self._native, name)

    def create_table(
        self, name: str, rows: Frame | ArrowSchema, key: str | Iterable[str], *, clauses: str | None = None
    ) -> Table:
        """Makes a table with the columns of `rows`, the key's first, and inserts them. If that fails, the table is
        dropped again, unless a transaction is open. With an empty `key`, rows get an automatic id. `clauses` is the
        SQL after the columns, such as "PARTITION BY HASH (id) PARTITIONS 4"."""
        stream = export_rows(rows)
        self._native.create_table(name, stream, names_of(key) or (), clauses)
        try:
            self._native.write(name, INSERT, stream)
        except BaseException as failure:
            with suppress(errors.Error):
                self.sql(f"DROP TABLE {_quoted(name)} PURGE")
                failure.add_note(f"The table {name} was dropped again.")
            raise
        return self.table(name)

    def interrupt(self) -> None:
        """For another thread: the calls that are running raise CancelledError. Later ones are not affected."""
        self._native.interrupt()

    def cursor(self) -> Cursor:
        self._check_open()
        return Cursor(self)

    def execute(self, query: str, params: Sequence[object] | None = None) -> Cursor:
        """A new cursor that has run the query."""
        return self.cursor().execute(query, params)

    def executemany(self, query: str, rows: Iterable[Sequence[object]]) -> Cursor:
        return self.cursor().executemany(query, rows)

    @property
    def autocommit(self) -> bool:
        """As given to `connect`."""
        return self._autocommit

    @property
    def in_transaction(self) -> bool:
        return self._native.transaction_state() != IDLE

    def commit(self) -> None:
        """Ends the open transaction, if there is one. Unless this raises, its rows are written and durable."""
        state = self._native.transaction_state()
        if state == IN_FAILED_TRANSACTION:
            self.sql("ROLLBACK")
            raise errors.InterfaceError("the transaction was rolled back, because one of its calls failed")
        if state == IN_TRANSACTION:
            self.sql("COMMIT")

    def rollback(self) -> None:
        if self.in_transaction:
            self.sql("ROLLBACK")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """For `with`: commits the block at its end, or rolls it back if it raises."""
        if self.in_transaction:
            raise errors.ProgrammingError("a transaction is already open: commit it or roll it back first")
        try:
            if self._autocommit:
                self.sql("BEGIN")
            yield
            self.commit()
        finally:
            if not self._closed:
                self.rollback()

    def _check_open(self) -> None:
        if self._closed:
            raise errors.InterfaceError("the connection is closed")

    def close(self) -> None:
        """Stops the running calls and rolls back an open transaction. Results stay valid, and streams do not."""
        self._native.close()
        self._closed = True

    def __enter__(self) -> Self:
        self._check_open()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<nyala.Connection {self.target}{', closed' if self._closed else ''}>"


def _option_text(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def connect(
    target: str | os.PathLike[str],
    *,
    create: bool = True,
    autocommit: bool = True,
    memory_limit: str | int | None = None,
    as_of: Time | None = None,
    write_timeout: float | None = None,
    credentials: str | os.PathLike[str] | None = None,
    jwt_file: str | os.PathLike[str] | None = None,
    ca_file: str | os.PathLike[str] | None = None,
    kerberos_service: str | None = None,
    require_security: bool | None = None,
) -> Connection:
    """Opens a directory, or connects to `kudu://host:port[,host:port...]`.

    create: whether a directory that is missing is made.
    autocommit: if False, the first call opens a transaction, which lasts until commit() or rollback().
    memory_limit: bytes, or text such as "2GiB".
    as_of: every read sees that snapshot, and nothing may write.
    write_timeout: for how many seconds a write is retried.

    The others are for logging in, as the options of the `nyala` command with the same names.
    """
    options = {
        "create": create,
        "autocommit": autocommit,
        "memory_limit": memory_limit,
        "as_of": time_text(as_of),
        "write_timeout_ms": None if write_timeout is None else round(write_timeout * 1000),
        "credentials": credentials,
        "jwt_file": jwt_file,
        "ca_file": ca_file,
        "kerberos_service": kerberos_service,
        "require_security": require_security,
    }
    texts = tuple(text for name, value in options.items() if value is not None for text in (name, _option_text(value)))
    return Connection(_native.connect(os.fsencode(target), texts), os.fsdecode(target), autocommit)
