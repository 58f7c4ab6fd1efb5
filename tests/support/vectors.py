"""Deletion vectors, which both formats store alike."""

import zlib

from pyroaring import BitMap64

MAGIC = (1681511377).to_bytes(4, "little")


def vector(positions):
    return MAGIC + BitMap64(positions).serialize()


def framed_vector(positions):
    body = vector(positions)
    return len(body).to_bytes(4, "big") + body + zlib.crc32(body).to_bytes(4, "big")
