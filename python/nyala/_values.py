"""Single Python values as the library takes them: parameters, keys and times."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TypeAlias

from .errors import DataError, NotSupportedError, ProgrammingError

if TYPE_CHECKING:
    from ._native import Value

Time: TypeAlias = datetime | date | str | int
"""A datetime (UTC if it is naive), a date, ISO 8601 text, the `_ts` of a change, or a tag."""

# nyala_kind
NULL, BOOL, INTEGER, DOUBLE, TEXT, BINARY, DECIMAL, DATE, TIMESTAMP, TIMESTAMPTZ, UNTYPED = range(11)

EPOCH = datetime(1970, 1, 1)
EPOCH_UTC = EPOCH.replace(tzinfo=UTC)
EPOCH_DAY = EPOCH.toordinal()
MICROSECOND = timedelta(microseconds=1)
DECIMAL_DIGITS_MAX = 38


def _encode_text(text: str) -> Value:
    try:
        return TEXT, text.encode()
    except UnicodeEncodeError as error:
        raise DataError(f"the text has a lone surrogate at index {error.start}, which UTF-8 cannot hold") from None


def _encode_integer(number: int) -> Value:
    if -(1 << 63) <= number < 1 << 63:
        return INTEGER, number
    if abs(number) >= 10**DECIMAL_DIGITS_MAX:
        raise DataError(f"an integer has more than {DECIMAL_DIGITS_MAX} digits")
    return DECIMAL, b"%d" % number


def _encode_decimal(number: Decimal) -> Value:
    exponent = number.as_tuple().exponent
    if not isinstance(exponent, int):
        raise DataError(f"a DECIMAL cannot hold {number}")
    whole_digits = max(number.adjusted() + 1, 0) if number else 0
    if whole_digits + max(-exponent, 0) > DECIMAL_DIGITS_MAX:
        raise DataError(f"{number} has more than {DECIMAL_DIGITS_MAX} digits")
    return DECIMAL, f"{number:f}".encode()


def _encode_datetime(moment: datetime) -> Value:
    if type(moment) is not datetime:  # pandas' Timestamp, or its NaT.
        if moment != moment:
            return NULL, 0
        if getattr(moment, "nanosecond", 0):
            raise DataError(f"{moment} has nanoseconds, and a TIMESTAMP holds microseconds")
    if moment.utcoffset() is None:
        return TIMESTAMP, (moment - EPOCH) // MICROSECOND
    return TIMESTAMPTZ, (moment - EPOCH_UTC) // MICROSECOND


def _encode_numpy(scalar: Any) -> Value:
    if scalar.dtype.kind not in "Mm":
        item = scalar.item()
        return encode(item) if type(item) is not type(scalar) else (UNTYPED, str(scalar).encode())
    if scalar != scalar:
        return NULL, 0
    # item() would give a bare integer for what datetime and timedelta cannot hold.
    micros = scalar.astype(f"{scalar.dtype.kind}8[us]")
    if micros != scalar or isinstance(micros.item(), int):
        raise DataError(f"{scalar} does not fit microseconds within the years 1 to 9999")
    return encode(scalar.item() if isinstance(scalar.item(), date) else micros.item())


def is_instance(value: object, module: str, name: str) -> bool:
    """Without importing the module: unless it has been, there is no instance."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _encode_rare(value: object) -> Value:
    if isinstance(value, timedelta):
        if getattr(value, "nanoseconds", 0):
            raise DataError(f"{value} has nanoseconds, and an INTERVAL holds microseconds")
        return UNTYPED, f"{value.days} days {value.seconds} seconds {value.microseconds} microseconds".encode()
    if isinstance(value, time) or is_instance(value, "uuid", "UUID"):
        return UNTYPED, str(value).encode()
    if is_instance(value, "numpy", "generic"):
        return _encode_numpy(value)
    if is_instance(value, "pyarrow", "Scalar"):
        return encode(value.as_py())  # type: ignore[attr-defined]
    if value is getattr(sys.modules.get("pandas"), "NA", None):
        return NULL, 0
    raise NotSupportedError(f"a value cannot be of type {type(value).__name__}")


def encode(value: object) -> Value:
    if value is None:
        return NULL, 0
    if isinstance(value, int):
        return (BOOL, int(value)) if isinstance(value, bool) else _encode_integer(value)
    if isinstance(value, str):
        return _encode_text(value)
    if isinstance(value, float):
        return DOUBLE, value
    if isinstance(value, datetime):
        return _encode_datetime(value)
    if isinstance(value, date):
        return DATE, value.toordinal() - EPOCH_DAY
    if isinstance(value, Decimal):
        return _encode_decimal(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return BINARY, bytes(value)
    return _encode_rare(value)


def encode_all(values: Iterable[object], place: str) -> list[Value]:
    """`place` goes before a value's number in an error."""
    encoded: list[Value] = []
    try:
        encoded.extend(map(encode, values))
    except (DataError, NotSupportedError) as error:
        raise type(error)(f"{place} {len(encoded) + 1}: {error}") from None
    return encoded


def encode_parameters(parameters: Sequence[object] | None) -> tuple[Value, ...]:
    if parameters is None:
        return ()
    if isinstance(parameters, str | bytes) or not isinstance(parameters, Iterable):
        raise ProgrammingError(f"parameters are a list or a tuple, not {type(parameters).__name__}")
    if isinstance(parameters, Mapping | set | frozenset) and parameters:
        raise ProgrammingError("parameters go by position: write ? or $1, and pass a list or a tuple")
    return tuple(encode_all(parameters, "parameter"))


def time_text(when: Time | None) -> str | None:
    if when is None or isinstance(when, str):
        return when
    if isinstance(when, date):
        return when.isoformat()
    kind, content = encode(when)
    if kind == INTEGER:
        return str(content)
    if kind == TIMESTAMP:
        return (EPOCH + int(content) * MICROSECOND).isoformat()
    raise ProgrammingError(f"a time is a datetime, a date, ISO 8601 text, a change's _ts or a tag, not {when!r}")


def names_of(names: str | Iterable[str] | None) -> tuple[str, ...] | None:
    if names is None:
        return None
    return (names,) if isinstance(names, str) else tuple(names)
