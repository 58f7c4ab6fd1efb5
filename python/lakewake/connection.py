"""SQL over a warehouse, by DB-API 2.0."""

import atexit
import os
import re
import sys
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Self, TypeAlias

import pyarrow as pa

from . import _arguments, _core
from ._shared_session import SharedSession
from ._streams import warn_caller
from .cursor import Cursor, StreamCursor
from .errors import UsageError
from .table import Version

Parameters: TypeAlias = Sequence[object] | Mapping[str, object] | None

_BATCH_ROWS = 65_536
_APPENDED_ROWS = "lakewake$appended"
_NAME_PART = r'(?:[^\W\d][\w$]*|"(?:[^"]|"")+")'
_TABLE_NAME = re.compile(rf"{_NAME_PART}(?:\.{_NAME_PART})*")

_open_connections: "weakref.WeakSet[Connection]" = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """Stops the engine's threads at exit, before the libraries that they use are unloaded."""
    for connection in list(_open_connections):
        connection.close()


def _parameter_row(values: Iterable[tuple[object, object]]) -> pa.RecordBatch:
    columns = {}
    for name, value in values:
        try:
            columns[str(name)] = pa.array([value.id if isinstance(value, Version) else value])
        except (pa.ArrowException, OverflowError, ValueError) as error:
            raise UsageError(f"Parameter {name} has the value {value!r}, which SQL cannot hold: {error}.") from None
    return pa.record_batch(columns)


def _require_name(what: str, name: str) -> None:
    if not _TABLE_NAME.fullmatch(_arguments.text(what, name)):
        raise UsageError(f"{name!r} is not the name of a {what}. Put double quotes around each unusual part.")


def _to_table(rows: object) -> pa.Table:
    pandas = sys.modules.get("pandas")
    try:
        if pandas is not None and isinstance(rows, pandas.DataFrame):
            # An index with a name holds data, such as the keys of a groupby.
            levels = [name for name in rows.index.names if name is not None and name not in rows.columns]
            return pa.Table.from_pandas(rows.reset_index(levels) if levels else rows, preserve_index=False)
        return pa.table(rows)
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise UsageError(f"The rows must be an Arrow table or a data frame: {error}.") from None


class Connection:
    """Outside BEGIN, each statement takes effect at once.

    Threads may share a connection, but not a cursor. A transaction belongs to the thread that began it, and the
    statements of other threads wait for its end.
    """

    def __init__(self, session: _core.Session) -> None:
        """Use connect."""
        self._shared = SharedSession(session)
        _open_connections.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def cursor(self) -> Cursor:
        self._shared.session()
        return Cursor(self)

    def execute(self, sql: str, parameters: Parameters = None) -> Cursor:
        """Runs `sql` on a new cursor."""
        return self.cursor().execute(sql, parameters)

    def executemany(self, sql: str, parameter_sets: Iterable[Parameters]) -> Cursor:
        return self.cursor().executemany(sql, parameter_sets)

    def register(self, name: str, rows: object) -> None:
        """Lets this connection's SQL read an Arrow table or a data frame under `name`."""
        table = _to_table(rows)
        batches = table.to_batches(_BATCH_ROWS) or [pa.RecordBatch.from_pylist([], table.schema)]
        with self._shared.locked():
            self._shared.session().register(_arguments.text("name", name), batches)

    def unregister(self, name: str) -> None:
        with self._shared.locked():
            self._shared.session().register(_arguments.text("name", name), [])

    def append(self, table: str, rows: object) -> int:
        """Inserts an Arrow table or a data frame, matching columns by name. Returns the number of rows."""
        _require_name("table", table)
        with self._shared.turn():
            self.register(_APPENDED_ROWS, rows)
            try:
                return int(self.execute(f"INSERT INTO {table} BY NAME FROM {_APPENDED_ROWS}").fetchall()[0][0])
            finally:
                self.unregister(_APPENDED_ROWS)

    @contextmanager
    def consume(self, stream: str) -> Iterator[Cursor]:
        """Gives a cursor over a stream's records, and moves its offset if the block ends without an exception.

        The block is a transaction, so what it writes through this connection commits with the offset. A block that
        fetches only some of the records fails, unless one of its statements has consumed the stream too.
        """
        _require_name("stream", stream)
        with self._shared.transaction(), StreamCursor(self) as changes:
            self.execute(f"DESCRIBE STREAM {stream}")
            result = changes._read(stream)
            try:
                yield changes
            except BaseException:
                changes._records = None  # Closing the cursor need not look for more records.
                raise
            with self._shared.turn():
                if not self._shared.session().has_consumed(result) and changes._stopped_early():
                    raise UsageError(
                        f"The block fetched only some of the records of stream {stream}, or left a reader unread, so "
                        "records would be lost. Nothing was committed. Fetch all of the records, or skip them by "
                        "fetching none and opening no reader. The cursor's description lists the columns."
                    )
                changes._records = None
                self._shared.session().consume(result)

    def commit(self) -> None:
        """Ends the transaction that BEGIN started in this thread, if there is one."""
        self._end_transaction("COMMIT")

    def rollback(self) -> None:
        self._end_transaction("ROLLBACK")

    def close(self) -> None:
        """Rolls back the open transaction, whichever thread began it. A forked child leaves its parent's alone."""
        self._shared.close()

    def _end_transaction(self, statement: str) -> None:
        with self._shared.turn(wants_rollback=statement == "ROLLBACK"):
            if self._shared.session().in_transaction:
                self.execute(statement)

    def _transaction_for(self, sql: str) -> AbstractContextManager[None]:
        """Makes repeated runs of `sql` one transaction, unless `sql` itself would begin or end one."""
        with self._shared.turn():
            fits = self._shared.session().fits_in_transaction(_arguments.text("sql", sql))
        return self._shared.transaction() if fits else nullcontext()

    def _run(self, sql: str, parameters: Parameters) -> _core.Result:
        positional = named = None
        if isinstance(parameters, Mapping):
            named = _parameter_row(parameters.items())
        elif isinstance(parameters, Sequence) and not isinstance(parameters, str | bytes | bytearray | memoryview):
            positional = _parameter_row(enumerate(parameters, 1))
        elif parameters is not None:
            raise UsageError(f"Parameters must be a list, a tuple or a dict, not {parameters!r}.")
        with self._shared.turn():
            return self._shared.session().execute(_arguments.text("sql", sql), positional, named)


def connect(
    warehouse: str | os.PathLike[str] | None = None,
    location: str | os.PathLike[str] | None = None,
    *,
    memory_limit: int | str | None = None,
) -> Connection:
    """Opens a warehouse by its folder or its postgresql:// address, and creates it if it is missing.

    `location` says where a new warehouse keeps its tables, if not in its folder. Without a warehouse, no name outlasts
    the connection. `memory_limit` bounds the whole process while the connection is open; the lowest such limit holds.
    """
    catalog = None if warehouse is None or warehouse == ":memory:" else _arguments.path("warehouse", warehouse)
    limit = _arguments.size("memory_limit", memory_limit)
    if limit is not None:
        _core.check_memory_limit(limit)  # A wrong call should not create the warehouse.
    session = _core.Session(catalog, _arguments.path("location", location or ""), None)
    if limit is not None:
        session.request_memory_limit(limit)
    warn_caller()
    return Connection(session)
