"""Writes `.npz` files. With zlib, as in `np.savez_compressed`, that takes five times as long."""

import io
import struct
from collections.abc import Mapping

import numpy as np
from isal import isal_zlib

from cornered.engine.jit.record import Array

_ZIP_VERSION, _FIRST_DATE = 20, 33  # the day 1980-01-01, so that equal arrays give equal files


def npz_bytes(arrays: Mapping[str, Array]) -> bytes:
    """Of contiguous arrays, below 4 GB in all. `zipfile` cannot be given another compressor."""
    members, directory = bytearray(), bytearray()
    for key, values in arrays.items():
        name, stream = f"{key}.npy".encode(), io.BytesIO()
        np.lib.format.write_array_header_1_0(
            stream, np.lib.format.header_data_from_array_1_0(values)
        )
        header, compressor = stream.getvalue(), isal_zlib.compressobj(1, wbits=-15)
        data = compressor.compress(header) + compressor.compress(values.data) + compressor.flush()
        checksum = isal_zlib.crc32(values.data, isal_zlib.crc32(header))
        method = _ZIP_VERSION, 0, isal_zlib.DEFLATED, 0, _FIRST_DATE
        sizes = len(data), len(header) + values.nbytes, len(name), 0
        fields = struct.pack("<5H3L2H", *method, checksum, *sizes)
        directory += (
            struct.pack("<4sH26s10xL", b"PK\1\2", _ZIP_VERSION, fields, len(members)) + name
        )
        members += b"PK\3\4" + fields + name + data
    end = struct.pack("<4s4x2H2L2x", b"PK\5\6", *[len(arrays)] * 2, len(directory), len(members))
    return b"".join([members, directory, end])
