"""Whole numbers as stored bytes: zlib of little-endian 64-bit integers, the number of columns and then each column."""

import zlib

import numpy as np

from feeds.batch import Ints, Keyed, Rows


def pack(matrix: Ints) -> bytes:
    return zlib.compress(np.append(matrix.shape[1], matrix.T).astype("<i8").tobytes(), 1)


def unpack(content: bytes) -> Ints:
    numbers = np.frombuffer(zlib.decompress(content), "<i8")
    return numbers[1:].reshape(numbers[0], -1).T.astype(np.int64, order="C")


def pack_rows(rows: Rows | Keyed) -> bytes:
    return pack(np.column_stack(rows))


def unpack_rows(content: bytes) -> Rows:
    matrix = unpack(content)
    return Rows(matrix[:, 0], matrix[:, 1], matrix[:, 2:])


def unpack_keyed(content: bytes) -> Keyed:
    matrix = unpack(content)
    return Keyed(np.ascontiguousarray(matrix[:, 0]), matrix[:, 1:])
