"""Arrow's cells as Python values. The extension has unpacked them (native/cells.h); here they get their meaning."""

from __future__ import annotations

import struct
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from decimal import Context, Decimal
from typing import TYPE_CHECKING, Any

from ._values import DECIMAL_DIGITS_MAX, EPOCH, EPOCH_DAY, EPOCH_UTC
from .errors import DataError

if TYPE_CHECKING:
    from ._native import Batches, Cells

NANOSECONDS = {"s": 10**9, "m": 10**6, "u": 10**3, "n": 1}
EXACT = Context(prec=DECIMAL_DIGITS_MAX + 1)  # DuckDB's HUGEINT has that one digit more.
DAYS_IN_A_MONTH = 30  # As in DuckDB's and PostgreSQL's own conversions.


def _zone(name: str) -> tzinfo:
    if name in ("UTC", "Etc/UTC", "Z"):
        return UTC
    if name[0] in "+-":
        digits = name[1:].replace(":", "")
        offset = timedelta(hours=int(digits[:2]), minutes=int(digits[2:] or 0))
        return timezone(-offset if name[0] == "-" else offset)
    from zoneinfo import ZoneInfo

    return ZoneInfo(name)


def _span_of(unit: str) -> Callable[[int], timedelta]:
    if unit == "u":
        return lambda count: timedelta(0, 0, count)

    def span(count: int) -> timedelta:
        micros, rest = divmod(count * NANOSECONDS[unit], 1000)
        if rest:
            raise ValueError("it has nanoseconds")
        return timedelta(0, 0, micros)

    return span


def _timestamp_of(unit: str, zone_name: str) -> Callable[[int], datetime]:
    span = _span_of(unit)
    zone = _zone(zone_name) if zone_name else None
    if zone is None or zone is UTC:
        epoch = EPOCH_UTC if zone else EPOCH
        return lambda count: epoch + span(count)
    return lambda count: (EPOCH_UTC + span(count)).astimezone(zone)


def _time_of(unit: str) -> Callable[[int], time]:
    span = _span_of(unit)

    def time_of_day(count: int) -> time:
        if span(count).days:
            raise ValueError("it is 24:00")
        return (EPOCH + span(count)).time()

    return time_of_day


def _interval(packed: bytes) -> timedelta:
    months, days, nanoseconds = struct.unpack("=iiq", packed)
    return timedelta(months * DAYS_IN_A_MONTH + days, 0, nanoseconds // 1000)


def _temporal_of(form: str) -> Callable[[Any], object]:
    if form == "tdD":
        return lambda days: date.fromordinal(days + EPOCH_DAY)
    if form == "tdm":
        return lambda milliseconds: EPOCH.date() + timedelta(milliseconds=milliseconds)
    if form == "tin":
        return _interval
    if form[1] == "s":
        return _timestamp_of(form[2], form[4:])
    return _time_of(form[2]) if form[1] == "t" else _span_of(form[2])


def _nested_of(form: str, children: list[Cells]) -> Callable[[Any], object]:
    if form == "+m":
        keys, values = map(_decode, children[0][3])
        if children[0][3][0][1][0] == "+":  # Lists and dicts cannot be a dict's keys.
            return lambda span: list(zip(keys[span], values[span], strict=True))
        return lambda span: dict(zip(keys[span], values[span], strict=True))
    columns = [_decode(child) for child in children]
    if form.startswith("+us:"):
        members = dict(zip(map(int, form[4:].split(",")), columns, strict=True))
        return lambda place: members[place[1]][place[0]]
    if form != "+s":
        return columns[0].__getitem__
    named = {child[0]: column for child, column in zip(children, columns, strict=True)}
    if len(named) < len(columns) or "" in named:
        return lambda row: tuple(column[row] for column in columns)
    return lambda row: {name: column[row] for name, column in named.items()}


def _decode(column: Cells) -> list[Any]:
    _, form, cells, children, dictionary = column
    convert: Callable[[Any], object]
    if dictionary:
        convert = _decode(dictionary).__getitem__
    elif form[0] == "d":
        exponent = -int(form.split(",")[1])
        convert = lambda number: Decimal(number).scaleb(exponent, EXACT)  # noqa: E731
    elif form[0] == "t":
        convert = _temporal_of(form)
    elif form[0] == "+":
        convert = _nested_of(form, children)
    else:
        return cells
    return [None if cell is None else convert(cell) for cell in cells]


def decode_batch(batches: Batches, index: int) -> list[tuple[Any, ...]]:
    try:
        unpacked = batches.cells(index)
    except UnicodeDecodeError as error:
        raise DataError(f"the text {error.object[:40]!r} is not UTF-8") from None
    columns = []
    for column in unpacked:
        try:
            columns.append(_decode(column))
        except (OverflowError, ValueError, LookupError) as error:
            raise DataError(
                f"column {column[0]} has a value that Python's type cannot hold ({error}): "
                "cast it to text, or use to_arrow()"
            ) from None
    return list(zip(*columns, strict=True)) if columns else [()] * batches.lengths()[index]
