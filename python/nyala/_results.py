"""Rows that were read: all in memory, or as a stream."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

from . import _frames, _native
from ._decode import decode_batch
from .errors import ColumnsChangedError, ProgrammingError

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

SHOWN_ROWS = 10
SHOWN_WIDTH = 40


class _Rows:
    """What pyarrow, Polars, DuckDB and others take directly, through Arrow's PyCapsule protocol."""

    _source: _native.Batches | _native.Reader

    @property
    def columns(self) -> list[str]:
        return [name for name, _, _ in self._source.fields()]

    def __arrow_c_schema__(self) -> object:
        return self._source.export_schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The types are always the rows' own, as the protocol allows. The consumer casts."""
        return self._source.export_stream()

    def _in_memory(self) -> Result:
        raise NotImplementedError

    def to_arrow(self) -> pyarrow.Table:
        """Shares the rows' memory."""
        arrow = _frames.require("pyarrow", "to_arrow()")
        return arrow.RecordBatchReader.from_stream(self._in_memory()).read_all()

    def to_pandas(self, *, arrow_dtypes: bool = False) -> pandas.DataFrame:
        """Uses pandas' usual dtypes, but for columns that they would alter: integers and booleans with NULLs get the
        nullable ones, and floats with a true NaN get Arrow's. With `arrow_dtypes` all get Arrow's, without a copy."""
        for module in ("pandas", "pyarrow"):
            _frames.require(module, "to_pandas()")
        return _frames.to_pandas(self.to_arrow(), arrow_dtypes)

    def to_polars(self) -> polars.DataFrame:
        frame: polars.DataFrame = _frames.require("polars", "to_polars()").DataFrame(self._in_memory())
        return frame

    def to_tuples(self) -> list[tuple[Any, ...]]:
        return list(self._in_memory())

    def to_dicts(self) -> list[dict[str, Any]]:
        names = self.columns
        if len(set(names)) < len(names):
            raise ProgrammingError(f"two of the columns {', '.join(names)} have one name: rename one with AS")
        return [dict(zip(names, row, strict=True)) for row in self._in_memory()]


def _shown(cell: object) -> str:
    text = "NULL" if cell is None else str(cell)
    text = text if text.isprintable() else repr(text)
    return text if len(text) <= SHOWN_WIDTH else text[: SHOWN_WIDTH - 3] + "..."


class Result(_Rows):
    """Rows in memory. They can be converted many times, and outlast their connection. Iterating gives tuples."""

    _source: _native.Batches

    changed_rows: int | None = None
    """How many rows an INSERT, UPSERT, UPDATE or DELETE changed."""
    summary: str = ""
    """What a statement did, such as "Inserted 3 rows"."""
    warnings: tuple[str, ...] = ()
    """Why a statement skipped rows."""

    def __init__(self, source: _native.Batches) -> None:
        self._source = source

    def _in_memory(self) -> Result:
        return self

    def __len__(self) -> int:
        return sum(self._source.lengths())

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        for index in range(len(self._source.lengths())):
            yield from decode_batch(self._source, index)

    def value(self) -> Any:
        """The only cell."""
        if len(self) != 1 or len(self.columns) != 1:
            raise ProgrammingError(f"value() needs 1 row and 1 column, not {len(self)} and {len(self.columns)}")
        return next(iter(self))[0]

    def __repr__(self) -> str:
        if not self.columns:
            return self.summary or "Done"
        count = f"({len(self):,} row{'' if len(self) == 1 else 's'})"
        try:
            lines = [[_shown(cell) for cell in row] for row in [self.columns, *islice(self, SHOWN_ROWS)]]
        except Exception as error:
            return f"{', '.join(self.columns)} {count}: {error}"
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join([*("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines), count])


class Stream(_Rows):
    """Rows that are read once, as they are needed, so that there may be more than memory holds. Iterating gives a
    Result for each batch, and the conversions take all that is left."""

    _source: _native.Reader

    def __init__(self, source: _native.Reader) -> None:
        self._source = source

    def _in_memory(self) -> Result:
        return Result(self._source.read_all())

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Result:
        batch = self._source.read_next()
        if batch is None:
            raise StopIteration
        return Result(batch)

    def close(self) -> None:
        """Lets go of the snapshot before the end."""
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<nyala.{type(self).__name__} of {', '.join(self.columns)}>"


class Changes(Stream):
    """A table's changes: its key, `_ts`, `_op` and its other columns. Iterating goes on past an alter, with the new
    columns."""

    def __init__(self, start: str | None, open_at: Callable[[str | None], _native.Reader], follows: bool) -> None:
        super().__init__(open_at(start))
        self._open_at = open_at
        self._follows = follows

    @property
    def cursor(self) -> str | None:
        """A `start` that goes on after the last batch that was read."""
        return self._source.cursor()

    def _in_memory(self) -> Result:
        if self._follows:
            raise ProgrammingError("changes that are followed have no end: iterate over them")
        return super()._in_memory()

    def __next__(self) -> Result:
        while True:
            try:
                return super().__next__()
            except ColumnsChangedError:
                self._source = self._open_at(self.cursor)
