"""The values that cross by neither DLPack nor the buffer protocol. The native module calls this."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray


def dtype_named(name: str) -> np.dtype[Any]:
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def _from_numbers(value: object, dtype: np.dtype[Any], prefix: str) -> NDArray[Any]:
    """Numbers may round to a float type, but must keep their values in any other."""
    try:
        given = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{prefix}{error}") from None
    if given.dtype.kind not in "biuf":
        raise TypeError(f"{prefix}expected an array of {dtype}, got {type(value).__name__}")
    if dtype.kind not in "biu":
        return given.astype(dtype, order="C")
    # NumPy holds a mix of large integers and other numbers as floats, which lose digits.
    exact = np.asarray(value, dtype=object) if given.dtype.kind == "f" else given
    try:
        with np.errstate(invalid="ignore"):
            converted = exact.astype(dtype, order="C")
        if np.array_equal(converted, exact):
            return converted
    except (OverflowError, ValueError):
        pass
    raise ValueError(f"{prefix}the values do not fit {dtype}")


def dense(value: object) -> object:
    return np.asarray(value, order="C") if isinstance(value, np.ndarray) else value


def adapt(value: object, type_name: str, is_written: bool, prefix: str) -> NDArray[Any]:
    """`value` as an array that can cross, with bfloat16 as its bits."""
    dtype = dtype_named(type_name)
    if isinstance(value, np.ndarray):
        array = value
    elif is_written:
        raise TypeError(f"{prefix}expected a writable array, got {type(value).__name__}")
    elif isinstance(value, np.generic):
        array = np.asarray(value)
    else:
        array = _from_numbers(value, dtype, prefix)
    if array.dtype != dtype:
        raise TypeError(f"{prefix}expected {dtype}, got {array.dtype}")
    if is_written and not array.flags.writeable:
        raise ValueError(f"{prefix}the array is read-only")
    return array.view(np.uint16) if type_name == "bfloat16" else array
