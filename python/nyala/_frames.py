"""Frames on their way in and out. pandas, Polars and pyarrow are imported only when a caller asks for one of theirs."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, cast

from . import _native
from ._encode import from_columns, from_dicts
from ._values import is_instance
from .errors import DataError, NotSupportedError, ProgrammingError

if TYPE_CHECKING:
    import pandas
    import pyarrow


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class ArrowArray(Protocol):
    def __arrow_c_array__(self, requested_schema: Any = None) -> tuple[object, object]: ...


class ArrowSchema(Protocol):
    def __arrow_c_schema__(self) -> object: ...


Frame: TypeAlias = ArrowStream | ArrowArray | Mapping[str, Any] | Iterable[Mapping[str, Any]]
"""A frame of pandas or Polars, anything else that exports Arrow, a dict of columns, a list of dicts, or one dict."""


def require(module: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        raise ModuleNotFoundError(f"{purpose} needs {module}: pip install {module}", name=module) from None


def is_frame(rows: object) -> bool:
    """A series or an array exports Arrow too, but is only a column."""
    kind = type(rows)
    exports_arrow = hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "__arrow_c_array__")
    is_series = hasattr(kind, "dtype") or any(is_instance(rows, "pyarrow", name) for name in ("Array", "ChunkedArray"))
    return (exports_arrow and not is_series) or is_instance(rows, "polars", "LazyFrame")


def is_column(cells: object) -> bool:
    return isinstance(cells, Iterable) and not isinstance(cells, str | bytes | bytearray | memoryview)


def _cells_of(name: str, column: Any) -> Iterable[object]:
    """Iterating alone would turn pandas' missing values into NaN, and drop Polars' nanoseconds."""
    if is_instance(column, "pandas", "Series") or is_instance(column, "pandas", "Index"):
        return [None if is_missing else cell for cell, is_missing in zip(column, column.isna(), strict=True)]
    counts_nanoseconds = is_instance(column, "polars", "Series") and getattr(column.dtype, "time_unit", None) == "ns"
    if counts_nanoseconds and (column.to_physical() % 1000 != 0).any():
        raise DataError(f"column {name} has nanoseconds, and a TIMESTAMP holds microseconds")
    return cast(Iterable[object], column)


class _Export:
    def __init__(self, batches: _native.Batches) -> None:
        self._batches = batches

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._batches.export_stream()


def _is_safe_for_pyarrow(cells: pandas.Series | pandas.Index) -> bool:
    """pyarrow converts objects to the type of the first, and so drops times of day, zones and nanoseconds."""
    if cells.dtype != object:
        return True
    kinds = set(map(type, cells.dropna().to_numpy()))
    return len(kinds) <= 1 and kinds <= {str, bytes, bool, int, float, Decimal, date}


def _from_pandas(frame: pandas.DataFrame) -> pyarrow.Table:
    """The named levels of the index are columns too. An index without a name only numbers the rows."""
    arrow = require("pyarrow", "Writing a pandas frame")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [(name, frame.index.get_level_values(name)) for name in levels] + list(frame.items())
    arrays = []
    for name, cells in columns:
        if not _is_safe_for_pyarrow(cells):
            arrays.append(arrow.table(_Export(from_columns({str(name): _cells_of(name, cells)}))).column(0))
            continue
        try:
            arrays.append(arrow.array(cells, from_pandas=True))
        except (arrow.ArrowInvalid, arrow.ArrowTypeError, OverflowError, UnicodeError) as error:
            raise DataError(f"column {name}: {error}") from None
        except arrow.ArrowNotImplementedError as error:
            raise NotSupportedError(f"column {name}: {error}") from None
    return arrow.Table.from_arrays(arrays, names=[str(name) for name, _ in columns])


def _refuse_objects(frame: Any) -> None:
    """Polars exports the addresses of Python's objects, as bytes."""
    for name, kind in frame.schema.items():
        if kind.is_object():
            raise NotSupportedError(f"column {name} holds Python's objects; convert it first")


def export_rows(rows: Any) -> object:
    """A capsule with the Arrow stream of a Frame or of an empty schema."""
    if is_instance(rows, "pandas", "DataFrame"):
        rows = _from_pandas(rows)
    elif is_instance(rows, "polars", "LazyFrame"):
        rows = rows.collect()
    if is_instance(rows, "polars", "DataFrame"):
        _refuse_objects(rows)
    if hasattr(rows, "__arrow_c_stream__"):
        return rows.__arrow_c_stream__()
    if hasattr(rows, "__arrow_c_array__"):
        batches = _native.from_capsules(*rows.__arrow_c_array__())
    elif hasattr(rows, "__arrow_c_schema__"):
        batches = _native.from_capsules(rows.__arrow_c_schema__())
    elif isinstance(rows, Mapping) and all(map(is_column, rows.values())):
        batches = from_columns({name: _cells_of(name, column) for name, column in rows.items()})
    elif isinstance(rows, Mapping):
        batches = from_dicts([rows])
    elif is_column(rows):
        batches = from_dicts(list(rows))
    else:
        raise ProgrammingError(f"rows are a frame, a dict of columns or a list of dicts, not {type(rows).__name__}")
    return batches.export_stream()


def _has_nan(column: pyarrow.ChunkedArray) -> bool:
    import pyarrow.compute

    return bool(pyarrow.compute.any(pyarrow.compute.is_nan(column)).as_py())


def _exact_dtype(column: pyarrow.ChunkedArray) -> Any:
    """A dtype for a column that pandas' usual one would alter, or else None."""
    import pandas
    from pyarrow import types

    kind = column.type
    if types.is_nested(kind) or types.is_interval(kind) or (types.is_floating(kind) and _has_nan(column)):
        return pandas.ArrowDtype(kind)
    if column.null_count and types.is_integer(kind):
        return pandas.api.types.pandas_dtype(f"{'Int' if types.is_signed_integer(kind) else 'UInt'}{kind.bit_width}")
    return pandas.BooleanDtype() if column.null_count and types.is_boolean(kind) else None


def to_pandas(table: pyarrow.Table, arrow_dtypes: bool) -> pandas.DataFrame:
    import pandas

    columns = {}
    for place, column in enumerate(table.columns):
        dtype = pandas.ArrowDtype(column.type) if arrow_dtypes else _exact_dtype(column)
        # Arrow's buffers are read-only, and a frame's must not be: only a table's conversion always copies.
        columns[place] = dtype.__from_arrow__(column) if dtype else table.select([place]).to_pandas().iloc[:, 0]
    frame = pandas.DataFrame(columns, index=pandas.RangeIndex(table.num_rows), copy=False)
    frame.columns = pandas.Index(table.column_names)  # A query's names need not be unique.
    return frame
