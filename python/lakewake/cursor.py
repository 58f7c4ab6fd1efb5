"""The result of a statement, as rows, Arrow or pandas."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import pyarrow as pa

from . import _arguments, _core
from ._shared_session import SharedSession
from ._streams import warn_caller
from .errors import DataError, Error, InterfaceError, ProgrammingError, UsageError

if TYPE_CHECKING:
    import pandas

    from .connection import Connection, Parameters

Row: TypeAlias = tuple[Any, ...]

_ROWS_TO_CONVERT = 1024


class _ResultBatches:
    """Iterates over the batches of a result that have not been fetched. `unread` comes first, if it has rows."""

    def __init__(self, shared: SharedSession, result: _core.Result) -> None:
        self._shared = shared
        self._result = result
        self.schema = pa.schema(result)
        self.type_names = result.type_names
        self.unread: pa.RecordBatch | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> pa.RecordBatch:
        if self.unread:
            batch, self.unread = self.unread, None
            return batch
        with self._shared.locked():
            native = self._result.next()
        self.unread = None if native is None else pa.record_batch(native)
        warn_caller(self._result.take_warnings())
        if native is None:
            raise StopIteration
        return next(self)

    def close(self) -> None:
        self._shared.close_result(self._result)


@contextmanager
def _converting(what: str, target: str) -> Iterator[None]:
    """Raises DataError for a value that SQL has and Python lacks, such as a date after the year 9999."""
    try:
        yield
    except (pa.ArrowException, OverflowError, ValueError) as error:
        raise DataError(
            f"{what} has a value that {target} cannot hold: {error}. Cast it to text, or fetch with arrow()."
        ) from None


def _require_times_of_day(column: pa.Array | pa.ChunkedArray) -> None:
    """Raises for SQL's time 24:00, which Arrow would silently convert to 00:00."""
    if "time64[" in str(column.type):
        column.validate(full=True)


def _to_values(name: str, column: pa.Array, type_name: str) -> list[Any]:
    with _converting(f"Column '{name}'", "Python"):
        _require_times_of_day(column)
        values: list[Any] = column.to_pylist()
    # Arrow has no 128-bit integers, so sums arrive as decimals.
    return [None if value is None else int(value) for value in values] if type_name == "HUGEINT" else values


class Cursor:
    """Rows are worked out as they are fetched."""

    rowcount = -1
    arraysize = 1

    def __init__(self, connection: "Connection") -> None:
        """Use Connection.cursor or Connection.execute."""
        self.connection = connection
        self._batches: _ResultBatches | None = None
        self._converted: pa.RecordBatch = None
        self._rows: list[Row] = []  # Those of `_converted` that are not fetched yet, last first.
        self._has_run = False
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Row:
        if self._has_run and self._batches is None:
            raise StopIteration
        if not self._rows:
            batches = self._require_result()
            batches.unread = batch = next(batches)  # It stays unread if a value fails to convert.
            self._converted = batch.slice(0, _ROWS_TO_CONVERT)
            columns = map(_to_values, batch.schema.names, self._converted.columns, batches.type_names)
            self._rows = list(zip(*columns, strict=True))[::-1]
            batches.unread = batch.slice(_ROWS_TO_CONVERT)
        return self._rows.pop()

    @property
    def description(self) -> list[tuple[str, str, None, None, None, None, None]] | None:
        """Each column's name and SQL type. None if the statement returned no rows."""
        if self._batches is None:
            return None
        columns = zip(self._batches.schema.names, self._batches.type_names, strict=True)
        return [(name, type_name, None, None, None, None, None) for name, type_name in columns]

    def execute(self, sql: str, parameters: "Parameters" = None) -> Self:
        """Binds `?` from a sequence, or `:name` from a mapping. Of several statements, the last gives the result."""
        self._start(sql, parameters)
        return self

    def _start(self, sql: str, parameters: "Parameters") -> _core.Result:
        self._discard()
        self._require_open()
        self.rowcount = -1
        try:
            result = self.connection._run(sql, parameters)
        except Error:
            warn_caller()
            raise
        self._batches = _ResultBatches(self.connection._shared, result) if result.has_rows else None
        self._has_run = True
        if result.changed_rows is not None:
            self.rowcount = result.changed_rows
        warn_caller(result.take_warnings())
        return result

    def executemany(self, sql: str, parameter_sets: "Iterable[Parameters]") -> Self:
        """Runs `sql` once for each set of parameters, all in one transaction: the open one, or else a new one."""
        if not isinstance(parameter_sets, Iterable):
            raise UsageError(f"`parameter_sets` must be a list of parameters for each run, not {parameter_sets!r}.")
        self._discard()
        self._require_open()
        with self.connection._transaction_for(sql):
            try:
                counts = [self.execute(sql, parameters).rowcount for parameters in parameter_sets]
            finally:
                self.rowcount = -1  # The count of the last run would be wrong if the transaction fails.
        self.rowcount = -1 if -1 in counts else sum(counts)
        return self

    def fetchone(self) -> Row | None:
        return next(self, None)

    def fetchmany(self, size: int | None = None) -> list[Row]:
        return list(islice(self, _arguments.count("size", self.arraysize if size is None else size)))

    def fetchall(self) -> list[Row]:
        return list(self)

    def reader(self) -> pa.RecordBatchReader:
        """The remaining rows, as a stream."""
        batches = self._require_result()
        if self._rows:
            batches.unread = pa.concat_batches([self._converted[-len(self._rows) :], batches.unread])
            self._rows = []
        return pa.RecordBatchReader.from_batches(batches.schema, batches)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Gives the remaining rows to Polars, pandas and whatever else takes Arrow's stream protocol."""
        return self.reader().__arrow_c_stream__(requested_schema)

    def arrow(self) -> pa.Table:
        """The remaining rows."""
        return self.reader().read_all()

    def df(self) -> "pandas.DataFrame":
        """The remaining rows. It needs pandas."""
        table = self.arrow()
        with _converting("The result", "pandas"):
            for column in table.columns:
                _require_times_of_day(column)
            return table.to_pandas()

    def setinputsizes(self, sizes: object) -> None:
        """DB-API lets this do nothing."""

    def setoutputsize(self, size: object, column: object = None) -> None:
        """DB-API lets this do nothing."""

    def close(self) -> None:
        self._discard()
        self._closed = True

    def _discard(self) -> None:
        if self._batches is not None:
            self._batches.close()
        self._batches, self._rows, self._has_run = None, [], False

    def _require_open(self) -> None:
        if self._closed:
            raise InterfaceError("The cursor is closed. Make a new one.")

    def _require_result(self) -> _ResultBatches:
        self._require_open()
        if self._batches is None:
            raise ProgrammingError("There are no rows to fetch. Execute a query first.")
        return self._batches


class StreamCursor(Cursor):
    """The cursor of Connection.consume. It can tell whether only some of the records were fetched."""

    _records: _ResultBatches | None = None  # Set until it is known whether some were left.
    _has_begun = False
    _has_left_records = False

    def _read(self, stream: str) -> _core.Result:
        result = self._start(f"FROM {stream}", None)
        self._records = self._batches
        return result

    def _stopped_early(self) -> bool:
        records = self._records
        if records is not None and self._has_begun:
            self._has_left_records = True  # This stands if the records fail.
            self._has_left_records = bool(self._rows) or any(batch.num_rows for batch in records)
        self._records = None
        return self._has_left_records

    def _require_result(self) -> _ResultBatches:
        self._has_begun = True
        return super()._require_result()

    def _discard(self) -> None:
        with suppress(Error):  # Closing must not fail, and the end of the block reports the records that were left.
            self._stopped_early()
        self._records = None
        super()._discard()
