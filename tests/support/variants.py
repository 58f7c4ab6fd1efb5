"""A plain model of Parquet's variants: their values, each way to encode or shred them, and their JSON.

A value is None, a bool, a str, a list, a dict, a Fraction for any exact number, or a Typed.
"""

import base64
import json
import math
import random
import struct
from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple
from uuid import UUID

import pyarrow as pa

from .delta_builder import VARIANT, DeltaBuilder

KEYS = ["a", "A", "b", "", "value", "typed_value", "é", "😀", "\uffee", 'q"\n', "k" * 300]
# For each type's number, the kind, the layout and the nanoseconds in one unit.
PACKED = {7: ("double", "<d", 1), 14: ("float", "<f", 1), 11: ("date", "<i", 1), 17: ("time", "<q", 1)}
PACKED |= {12: ("instant", "<q", 1000), 13: ("local", "<q", 1000), 18: ("instant", "<q", 1), 19: ("local", "<q", 1)}
LEAVES = [pa.bool_(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.float32(), pa.float64(), pa.date32()]
LEAVES += [pa.decimal128(9, 2), pa.decimal128(18, 4), pa.decimal128(38, 10), pa.time64("us"), pa.binary(16)]
LEAVES += [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")]
LEAVES += [pa.binary(), pa.string(), pa.large_string()]


class Typed(NamedTuple):
    kind: str
    payload: object  # Timestamps count nanoseconds.


def random_value(rng, depth=3):
    kind = rng.randrange(14 if depth else 9)
    if kind >= 11:
        return {key: random_value(rng, depth - 1) for key in rng.sample(KEYS, rng.randrange(5))}
    if kind >= 9:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    edge = rng.choice([1, -1]) * 2 ** rng.choice([0, 7, 15, 31, 63]) - rng.randrange(2)
    return [
        rng.choice([None, True, False]),
        Fraction(edge),
        Fraction(rng.randrange(1 - (top := 10 ** rng.choice([2, 9, 18, 38])), top), 10 ** rng.choice([0, 2, 10, 38])),
        rng.choice(["", "1", "{", 'tea "é"\t😀', "x" * 63, "x" * 64]),
        Typed(rng.choice(["float", "double"]), rng.choice([1.0, -2.5, 0.0, 2.0**-10, math.inf])),
        rng.choice([Typed("date", rng.randrange(-9999, 99999)), Typed("time", rng.randrange(86_400 * 10**6))]),
        Typed(rng.choice(["instant", "local"]), rng.randrange(-(10**9), 10**9) * rng.choice([1, 1000, 10**9])),
        Typed("binary", rng.randbytes(rng.choice([0, 1, 16]))),
        Typed("uuid", rng.randbytes(16)),
    ][kind]


def keys_in(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_in, value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def numbers(values, width):
    return b"".join(value.to_bytes(width, "little") for value in values)


def running_totals(parts):
    totals = [0]
    for part in parts:
        totals.append(totals[-1] + len(part))
    return totals


class Encoder:
    """Makes each choice that the specification leaves to a writer at random, or without `rng` as lakewake does."""

    def __init__(self, value, rng=None):
        self.rng = rng
        self.keys = sorted(keys_in(value), key=str.encode)
        if rng:
            self.keys += [f"unused {n}" for n in range(rng.choice([0, 0, 2, 2, 260]))]
            rng.shuffle(self.keys)
        texts = [key.encode() for key in self.keys]
        width = self.width(max(sum(map(len, texts)), len(texts)))
        header = 1 | (16 if self.keys and not rng else 0) | (width - 1) << 6
        self.metadata = bytes([header]) + numbers([len(texts), *running_totals(texts)], width) + b"".join(texts)

    def choose(self, choices):
        return self.rng.choice(choices) if self.rng else choices[0]

    def width(self, largest):
        return self.choose([width for width in (1, 2, 3, 4) if largest < 256**width])

    def encode(self, value):
        if isinstance(value, dict | list):
            return self.container(value)
        code, data = self.choose(list(self.primitives(value)))
        return bytes([code << 2 if code is not None else 1 | len(data) << 2]) + data

    def primitives(self, value):
        if value is None or isinstance(value, bool):
            yield {None: 0, True: 1, False: 2}[value], b""
        elif isinstance(value, str):
            if len(data := value.encode()) < 64:
                yield None, data
            yield 16, numbers([len(data)], 4) + data
        elif isinstance(value, Fraction):
            for code, size in [(3, 1), (4, 2), (5, 4), (6, 8)]:
                if value.denominator == 1 and -(256**size) // 2 <= value < 256**size // 2:
                    yield code, int(value).to_bytes(size, "little", signed=True)
            least = next(scale for scale in range(39) if 10**scale % value.denominator == 0)
            for scale in (least, least + 2):
                for code, size, digits in [(8, 4, 9), (9, 8, 18), (10, 16, 38)]:
                    if scale <= digits and abs(unscaled := int(value * 10**scale)) < 10**digits:
                        yield code, bytes([scale]) + unscaled.to_bytes(size, "little", signed=True)
        elif value.kind in ("binary", "uuid"):
            yield (
                (20, value.payload) if value.kind == "uuid" else (15, numbers([len(value.payload)], 4) + value.payload)
            )
        else:
            for code, (kind, layout, unit) in PACKED.items():
                if kind == value.kind and (unit == 1 or value.payload % unit == 0):
                    yield code, struct.pack(layout, value.payload if unit == 1 else value.payload // unit)

    def container(self, value):
        is_object = isinstance(value, dict)
        places = sorted(value, key=str.encode) if is_object else range(len(value))
        order = self.rng.sample(places, len(places)) if self.rng and is_object else places
        parts = [self.encode(value[place]) for place in order]
        *starts, end = running_totals(parts)
        start_of = dict(zip(order, starts, strict=True))
        ids = [self.keys.index(key) for key in places] if is_object else []
        is_large = len(value) > 255 or self.choose([False, True])
        width, id_width = self.width(end), self.width(max(ids, default=0))
        header = (
            2 | (is_large << 4 | (id_width - 1) << 2 | width - 1) << 2
            if is_object
            else 3 | (is_large << 2 | width - 1) << 2
        )
        offsets = numbers([*(start_of[place] for place in places), end], width)
        return (
            bytes([header])
            + numbers([len(value)], 4 if is_large else 1)
            + numbers(ids, id_width)
            + offsets
            + b"".join(parts)
        )


def encoded(value, rng=None):
    encoder = Encoder(value, rng)
    return {"metadata": encoder.metadata, "value": encoder.encode(value)}


def decoded(metadata, value):
    def read(data, at, count, width):
        return [int.from_bytes(data[at + n * width : at + (n + 1) * width], "little") for n in range(count)]

    basic, header, data = value[0] & 3, value[0] >> 2, value[1:]
    if basic >= 2:
        size = 4 if header & (16 if basic == 2 else 4) else 1
        [count], width, id_width = read(data, 0, 1, size), (header & 3) + 1, (header >> 2 & 3) + 1 if basic == 2 else 0
        body = data[size + count * id_width + (count + 1) * width :]
        parts = [decoded(metadata, body[at:]) for at in read(data, size + count * id_width, count, width)]
        if basic == 3:
            return parts
        key_width = (metadata[0] >> 6) + 1
        ends = read(metadata, 1 + key_width, read(metadata, 1, 1, key_width)[0] + 1, key_width)
        texts = metadata[1 + key_width * (1 + len(ends)) :]
        keys = [texts[ends[id] : ends[id + 1]].decode() for id in read(data, size, count, id_width)]
        return dict(zip(keys, parts, strict=True))
    if basic == 1:
        return data[:header].decode()
    if header <= 2:
        return [None, True, False][header]
    if header <= 6:
        return Fraction(int.from_bytes(data[: 2 ** (header - 3)], "little", signed=True))
    if header in (8, 9, 10):
        return Fraction(int.from_bytes(data[1 : 1 + 2 ** (header - 6)], "little", signed=True), 10 ** data[0])
    if header in PACKED:
        kind, layout, unit = PACKED[header]
        return Typed(kind, struct.unpack_from(layout, data)[0] * unit)
    if header == 20:
        return Typed("uuid", data[:16])
    sized = data[4 : 4 + read(data, 0, 1, 4)[0]]
    return sized.decode() if header == 16 else Typed("binary", sized)


def with_canonical_variants(value):
    """A value of `to_pylist`, in which each variant has the bytes that lakewake gives."""
    if isinstance(value, dict) and set(value) == {"metadata", "value"}:
        return encoded(decoded(**value))
    if isinstance(value, dict):
        return {name: with_canonical_variants(part) for name, part in value.items()}
    return type(value)(map(with_canonical_variants, value)) if isinstance(value, list | tuple) else value


def random_group(rng, depth=3):
    """The fields of a group that is shredded at random."""
    kind = rng.randrange(7 if depth else 3)
    if kind == 0:
        return [("value", pa.binary())]
    if kind <= 2:
        typed = rng.choice(LEAVES)
    elif kind == 3:
        typed = pa.list_(pa.field("element", pa.struct(random_group(rng, depth - 1)), nullable=False))
    else:
        keys = rng.sample(KEYS, rng.randrange(1, 8))
        typed = pa.struct(pa.field(key, pa.struct(random_group(rng, depth - 1)), nullable=False) for key in keys)
    return rng.sample([("value", pa.binary()), ("typed_value", typed)], 2)


def as_leaf(value, leaf):
    """None if a column of this type cannot hold the value."""
    if isinstance(value, bool | str):
        return (
            value if leaf in ([pa.bool_()] if isinstance(value, bool) else [pa.string(), pa.large_string()]) else None
        )
    if isinstance(value, Fraction) and pa.types.is_integer(leaf):
        return int(value) if value.denominator == 1 and -(top := 2 ** (leaf.bit_width - 1)) <= value < top else None
    if isinstance(value, Fraction) and pa.types.is_decimal(leaf):
        units = value * 10**leaf.scale
        return Decimal(f"{units}e-{leaf.scale}") if units.denominator == 1 and abs(units) < 10**leaf.precision else None
    if not isinstance(value, Typed):
        return None
    if pa.types.is_timestamp(leaf):
        units, rest = (
            divmod(value.payload, 1000 if leaf.unit == "us" else 1)
            if value.kind == ("instant" if leaf.tz else "local")
            else (0, 1)
        )
        return None if rest else units
    leaves = {"float": pa.float32(), "double": pa.float64(), "date": pa.date32(), "time": pa.time64("us")}
    return value.payload if (leaves | {"binary": pa.binary(), "uuid": pa.binary(16)}).get(value.kind) == leaf else None


def shredded_group(value, group, encoder):
    typed = group.field("typed_value").type if "typed_value" in group.names else pa.null()
    if isinstance(value, dict) and pa.types.is_struct(typed):
        rest = {key: part for key, part in value.items() if key not in typed.names}
        fields = {f.name: shredded_group(value[f.name], f.type, encoder) if f.name in value else {} for f in typed}
        return {"value": encoder.encode(rest) if rest else None, "typed_value": fields}
    if isinstance(value, list) and pa.types.is_list(typed):
        return {"typed_value": [shredded_group(part, typed.value_type, encoder) for part in value]}
    leaf = as_leaf(value, typed)
    return {"value": encoder.encode(value)} if leaf is None else {"typed_value": leaf}


def shredded(values, rng, group=None):
    """A column of these values, in random encodings, and shredded at random unless `group` has its fields."""
    kind = pa.struct([("metadata", pa.binary()), *(group or random_group(rng))])
    encoders = [Encoder(value, rng) for value in values]
    pairs = zip(values, encoders, strict=True)
    return pa.array([{"metadata": one.metadata} | shredded_group(value, kind, one) for value, one in pairs], kind)


def variant_table(path, values=None):
    """A Delta table of `id` and the variant `v`. Version 1 has the values, if there are any."""
    builder = DeltaBuilder(path, pa.schema([("id", pa.int64()), ("v", VARIANT)]))
    if values:
        builder.commit(builder.add(pa.table({"id": range(len(values)), "v": shredded(values, random.Random(0))})))
    return builder


def parse_exactly(text):
    return json.loads(text, parse_float=Fraction, parse_int=Fraction)


def as_json(value):
    """What `parse_exactly` gives for the value's JSON."""
    if isinstance(value, dict):
        return {key: as_json(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(as_json, value))
    if not isinstance(value, Typed):
        return value
    kind, payload = value
    if kind in ("float", "double"):
        return Fraction(payload) if math.isfinite(payload) else json.dumps(payload)
    if kind in ("binary", "uuid"):
        return str(UUID(bytes=payload)) if kind == "uuid" else base64.b64encode(payload).decode()
    seconds, nanos = divmod(payload * {"date": 86_400 * 10**9, "time": 1000}.get(kind, 1), 10**9)
    fraction = f".{nanos:09}".removesuffix("000").removesuffix("000").removesuffix(".000")
    text = (datetime(1970, 1, 1) + timedelta(seconds=seconds)).isoformat() + fraction
    return {"date": text[:10], "time": text[11:], "local": text, "instant": text + "Z"}[kind]
