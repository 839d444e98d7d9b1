"""Zero-copy conversion of a result's Arrow columns to pandas."""

from typing import Any


class _WritableBuffer:
    """A writable NumPy view of an Arrow buffer, which is safe because the buffer has no other owner."""

    def __init__(self, buffer: Any, row_count: int, dtype: Any) -> None:
        self.buffer = buffer
        self.__array_interface__ = {
            "version": 3,
            "shape": (row_count,),
            "typestr": dtype.str,
            "data": (buffer.address, False),
        }


def to_pandas_array(array: Any) -> Any:
    """Takes ownership of `array`, which the native module has just created. Its null floats are NaN."""
    import numpy as np
    import pandas as pd
    import pyarrow as pa

    if pa.types.is_large_string(array.type) or not len(array):
        return array.to_pandas()
    validity, values = array.buffers()

    def unpack_bits(bits: Any) -> Any:
        return np.unpackbits(bits, count=len(array), bitorder="little").view(bool)

    if pa.types.is_boolean(array.type):
        data = unpack_bits(np.frombuffer(values, np.uint8))
    else:
        data = np.asarray(_WritableBuffer(values, len(array), np.dtype(array.type.to_pandas_dtype())))
    if not array.null_count or data.dtype == float:
        return data
    masked_array_type = pd.arrays.BooleanArray if data.dtype == bool else pd.arrays.IntegerArray
    return masked_array_type(data, unpack_bits(~np.frombuffer(validity, np.uint8)))
