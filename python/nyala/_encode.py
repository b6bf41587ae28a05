"""Columns of Python values as Arrow buffers. Each gets a type that holds all its values exactly; the library then
converts that to the table's type, or refuses."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from . import _native
from ._values import (
    BINARY,
    BOOL,
    DATE,
    DECIMAL,
    DECIMAL_DIGITS_MAX,
    DOUBLE,
    INTEGER,
    NULL,
    TEXT,
    TIMESTAMP,
    TIMESTAMPTZ,
    UNTYPED,
    encode_all,
)
from .errors import DataError, ProgrammingError

if TYPE_CHECKING:
    from ._native import Buffers, Value

# The Arrow format and the array module's code of each kind that has a fixed width.
FIXED = {
    INTEGER: ("l", "q"),
    DOUBLE: ("g", "d"),
    DATE: ("tdD", "i"),
    TIMESTAMP: ("tsu:", "q"),
    TIMESTAMPTZ: ("tsu:UTC", "q"),
}
KIND_NAMES = {
    BOOL: "booleans",
    INTEGER: "integers",
    DOUBLE: "floats",
    TEXT: "text",
    BINARY: "bytes",
    DECIMAL: "decimals",
    DATE: "dates",
    TIMESTAMP: "naive datetimes",
    TIMESTAMPTZ: "aware datetimes",
    UNTYPED: "values that are stored as text",
}


def _bitmap(bits: list[bool]) -> bytes:
    digits = "".join(["1" if bit else "0" for bit in reversed(bits)])
    return int(digits or "0", 2).to_bytes((len(bits) + 7) // 8, "little")


def _strings(contents: list[Any]) -> list[bytes]:
    strings = [content or b"" for content in contents]
    return [array("q", accumulate(map(len, strings), initial=0)).tobytes(), b"".join(strings)]


def _decimals(place: str, contents: list[Any]) -> tuple[str, list[bytes]]:
    parts = [(content if isinstance(content, bytes) else b"%d" % content).partition(b".") for content in contents]
    scale = max(len(fraction) for _, _, fraction in parts)
    numbers = [int(whole + fraction.ljust(scale, b"0")) for whole, _, fraction in parts]
    if max(map(abs, numbers)) >= 10**DECIMAL_DIGITS_MAX:
        raise DataError(f"{place} needs more than {DECIMAL_DIGITS_MAX} digits to hold all its values")
    data = b"".join([number.to_bytes(16, "little", signed=True) for number in numbers])
    return f"d:{DECIMAL_DIGITS_MAX},{scale}", [data]


def _common_kind(place: str, values: list[Value]) -> int:
    kinds = {kind for kind, _ in values} - {NULL}
    if len(kinds) <= 1:
        return kinds.pop() if kinds else NULL
    if kinds == {INTEGER, DECIMAL}:
        return DECIMAL
    if kinds == {TEXT, UNTYPED}:
        return TEXT
    if kinds != {INTEGER, DOUBLE}:
        raise DataError(f"{place} mixes {' and '.join(KIND_NAMES[kind] for kind in sorted(kinds))}")
    for row, (kind, content) in enumerate(values, 1):
        if kind == INTEGER and float(content) != content:
            raise DataError(f"{place}, row {row}: {content!r} would change among the column's floats")
    return DOUBLE


def _zone_of(cells: list[Any]) -> str:
    """The name that all the datetimes' zones have, or else UTC."""
    names = {getattr(cell.tzinfo, "key", None) for cell in cells if getattr(cell, "tzinfo", None)}
    return (names.pop() if len(names) == 1 else None) or "UTC"


def _column(name: str, cells: list[object]) -> Buffers:
    place = f"column {name}"
    values = encode_all(cells, f"{place}, row")
    kind = _common_kind(place, values)
    if kind == NULL:
        return name, "n", len(values), []
    contents: list[Any] = [content for _, content in values]
    if kind in FIXED:
        form, code = FIXED[kind]
        buffers = [array(code, contents).tobytes()]
        if kind == TIMESTAMPTZ:
            form = f"tsu:{_zone_of(cells)}"
    elif kind == BOOL:
        form, buffers = "b", [_bitmap(contents)]
    elif kind == DECIMAL:
        form, buffers = _decimals(place, contents)
    else:
        form, buffers = "Z" if kind == BINARY else "U", _strings(contents)
    valid = [kind != NULL for kind, _ in values]
    null_count = valid.count(False)
    return name, form, null_count, [_bitmap(valid) if null_count else b"", *buffers]


def from_columns(columns: Mapping[str, Iterable[object]]) -> _native.Batches:
    lists = {name: list(cells) for name, cells in columns.items()}
    length = max(map(len, lists.values()), default=0)
    for name, cells in lists.items():
        if not isinstance(name, str):
            raise ProgrammingError(f"a column's name is text, not {name!r}")
        if len(cells) != length:
            raise ProgrammingError(f"column {name} has {len(cells)} values, and another has {length}")
    return _native.assemble(length, [_column(name, cells) for name, cells in lists.items()])


def from_dicts(rows: list[Any]) -> _native.Batches:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise ProgrammingError(f"row {number} is of type {type(row).__name__}: give a dict of columns' values")
        # To an upsert, a column that is left out is not NULL, and one write has one set of columns.
        if row.keys() != rows[0].keys():
            odd = ", ".join(sorted(map(str, row.keys() ^ rows[0].keys())))
            raise ProgrammingError(f"rows 1 and {number} differ in their columns: {odd}")
    return from_columns({name: [row[name] for row in rows] for name in (rows[0] if rows else ())})
