#!/usr/bin/env python3
"""Seeds each fuzz target from the project's own files, and runs it. A finding is left in tests/fuzz/findings."""

import argparse
import io
import os
import random
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from pyroaring import BitMap64
from support.variants import encoded, random_value
from support.vectors import MAGIC

import lakewake

HERE = Path(__file__).resolve().parent
DEMO = Path(lakewake.__file__).with_name("demo")
ROWS = """SELECT range::INT AS id, nullif('tea ' || range % 3, 'tea 0') AS item, range / 3 AS real,
    range % 2 = 0 AS flag, (range / 4)::DECIMAL(20,2) AS price, TIMESTAMP '2026-01-01' + to_days(range::INT) AS seen,
    [range, NULL] AS list, {'a': range} AS struct, MAP {'k': range} AS map FROM range(12)"""


def parquet(table, **options):
    """Without checksums, which no mutation would pass."""
    out = io.BytesIO()
    pq.write_table(table, out, store_schema=False, **{"compression": "none"} | options)
    return out.getvalue()


def avro(schema, records, **options):
    out = io.BytesIO()
    fastavro.writer(out, schema, records, **options)
    return out.getvalue()


def plain_manifests():
    for path in sorted(DEMO.rglob("*.avro"))[::3]:
        reader = fastavro.reader(io.BytesIO(path.read_bytes()))
        about = {key: text for key, text in reader.metadata.items() if not key.startswith("avro.") and key != "schema"}
        yield avro(reader.writer_schema, list(reader), metadata=about)


def avro_seeds():
    kinds = ["long", ["null", "string"], {"type": "array", "items": "double"}, {"type": "map", "values": "bytes"}]
    kinds.append({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2})
    schema = {"type": "record", "name": "r", "fields": [{"name": f"c{n}", "type": t} for n, t in enumerate(kinds)]}
    record = {"c0": 7, "c1": "tea", "c2": [0.5], "c3": {"k": b"v"}, "c4": b"\1"}
    return [*(avro(schema, [record] * 3, codec=codec) for codec in ("null", "snappy", "deflate")), *plain_manifests()]


def parquet_seeds():
    rows = lakewake.connect().execute(ROWS).arrow()
    for name in rows.schema.names:
        yield parquet(rows.select([name]), write_page_index=True)
        yield parquet(rows.select([name]), use_dictionary=False, data_page_version="2.0", compression="snappy")
    strings = [("item", "DELTA_BYTE_ARRAY"), ("item", "DELTA_LENGTH_BYTE_ARRAY")]
    for name, encoding in [("id", "DELTA_BINARY_PACKED"), ("real", "BYTE_STREAM_SPLIT"), *strings]:
        yield parquet(rows.select([name]), use_dictionary=False, column_encoding=encoding)
    yield parquet(rows.select(["seen"]), use_deprecated_int96_timestamps=True)


def vector_seeds():
    for positions in ([1, 5], range(0, 9000, 2), [*range(300), 2**33]):
        bitmap = BitMap64(positions)
        bitmap.run_optimize()
        yield MAGIC + bitmap.serialize()
    yield from (path.read_bytes()[4:48] for path in DEMO.rglob("*.puffin"))


def delta_seeds():
    properties = "'delta.enableDeletionVectors' = 'true', 'delta.checkpointInterval' = '1'"
    with tempfile.TemporaryDirectory() as folder, lakewake.connect(folder) as con:
        con.execute(f"CREATE TABLE t USING delta PARTITIONED BY (flag) TBLPROPERTIES ({properties}) AS {ROWS}")
        con.execute("DELETE FROM t WHERE id = 3")
        first, second = (path.read_bytes() for path in sorted(Path(folder).rglob("_delta_log/*.json")))
        checkpoints = [parquet(pa.table(pq.read_table(path))) for path in Path(folder).rglob("*.checkpoint.parquet")]
    return [first, first + second, *checkpoints]


def sql_seeds():
    """The statements of the SQL test files, and the grammar's examples, which reach every rule."""
    for path in sorted(HERE.parent.glob("sql/**/*.test")):
        yield from re.findall(rb"^(?:statement|query).*\n((?:(?!----).+\n)+)", path.read_bytes(), re.MULTILINE)
    examples = re.sub(rb'"\s+"', b"", (HERE.parent / "unit/grammar_test.cc").read_bytes())
    yield from re.findall(rb'\{k\w+,\s+"(.+)"\}', examples)


def sql_dictionary():
    """The keywords and phrases that the parser's source spells out, and the marks that open or close a token."""
    source = "".join(path.read_text() for path in (HERE.parents[1] / "src/sql").rglob("*.cc"))
    phrases = {f" {phrase} " for phrase in re.findall(r'"([A-Z][A-Z_$ ]+)"', source)}
    return [*sorted(phrases), "$$", "$a$", "E'", "/*", "*/", "--", "=>", ":=", "::", "$1", ":name", " scratch "]


def flight_seeds():
    for kind, body in (("GetSqlInfo", b"\n\3\0\1\x08"), ("StatementIngest", b"\n\4\x08\1\x10\2\x12\1t\x28\1")):
        url = f"type.googleapis.com/arrow.flight.protocol.sql.Command{kind}".encode()
        yield bytes([10, len(url)]) + url + bytes([18, len(body)]) + body


def variant_seeds():
    rng = random.Random(0)
    for one in (encoded(random_value(rng), rng) for _ in range(60)):
        if len(one["metadata"]) < 256:
            yield bytes([len(one["metadata"])]) + one["metadata"] + one["value"]


SEEDS = {
    "avro": avro_seeds,
    "parquet": parquet_seeds,
    "vector": vector_seeds,
    "delta": delta_seeds,
    "iceberg": lambda: [path.read_bytes() for path in DEMO.rglob("*.metadata.json")],
    "manifest": plain_manifests,
    "sql": sql_seeds,
    "json": lambda: [b'{"id": 1.10, "items": [{"sku": "t\\u00e9"}, null, true], "more": {}}'],
    "csv": lambda: [b'id,item\n1,"tea, ""green""\nloose"\n', b"sep=;\n# note\n\n1;jam;\n"],
    "flight": flight_seeds,
    "variant": variant_seeds,
}
DICTIONARIES = {"sql": sql_dictionary}


def fuzz(program, target, seconds):
    corpus = program.parent / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target]()):
        (corpus / f"seed-{number}").write_bytes(seed)
    flags = [f"-max_total_time={seconds}", "-timeout=30", "-rss_limit_mb=4096", "-malloc_limit_mb=2100"]
    if target in DICTIONARIES:
        dictionary = corpus.with_suffix(".dict")
        dictionary.write_text("".join(f'"{entry}"\n' for entry in DICTIONARIES[target]()))
        flags.append(f"-dict={dictionary}")
    command = [program, *flags, f"-artifact_prefix={HERE}/findings/{target}-", corpus]
    with (log := corpus.with_suffix(".log")).open("w") as output:
        done = subprocess.run(command, stderr=output, env=os.environ | {"LAKEWAKE_FUZZ_TARGET": target})
    print(
        f"{target}: {log.read_text(errors='replace').splitlines()[-1][:100] if done.returncode == 0 else f'see {log}'}"
    )
    return done.returncode == 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--targets", nargs="+", choices=SEEDS, default=list(SEEDS))
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    (HERE / "findings").mkdir(exist_ok=True)
    with ThreadPoolExecutor(args.jobs) as pool:
        sys.exit(not all(list(pool.map(lambda target: fuzz(args.program, target, args.seconds), args.targets))))
