"""SQL over a warehouse, by DB-API 2.0."""

import atexit
import os
import re
import sys
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Self, TypeAlias

import pyarrow as pa

from . import _arguments, _core
from .cursor import Cursor
from .errors import InterfaceError, UsageError
from .table import Version

Parameters: TypeAlias = Sequence[object] | Mapping[str, object] | None

_BATCH_ROWS = 65_536
_APPENDED = "lakewake$appended"
_NAME_PART = r'(?:[^\W\d][\w$]*|"(?:[^"]|"")+")'
_TABLE_NAME = re.compile(rf"{_NAME_PART}(?:\.{_NAME_PART})*")

_open: "weakref.WeakSet[Connection]" = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """The engine's threads must not outlive the libraries that they use."""
    for connection in list(_open):
        connection.close()


def _to_row(values: Iterable[tuple[object, object]]) -> pa.RecordBatch:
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
            return pa.Table.from_pandas(rows, preserve_index=False)
        return pa.table(rows)
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise UsageError(f"The rows must be an Arrow table or a data frame: {error}.") from None


class Connection:
    """Outside BEGIN, each statement takes effect at once. Threads may share a connection, but not a cursor."""

    def __init__(self, session: _core.Session) -> None:
        """Use connect."""
        self._session: _core.Session | None = session
        self._lock = threading.RLock()
        self._holds = 0
        _open.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def cursor(self) -> Cursor:
        self._require_session()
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
        with self._lock:
            self._require_session().register(_arguments.text("name", name), batches)

    def unregister(self, name: str) -> None:
        with self._lock:
            self._require_session().register(_arguments.text("name", name), [])

    def append(self, table: str, rows: object) -> int:
        """Inserts an Arrow table or a data frame, matching columns by name. Returns the number of rows."""
        _require_name("table", table)
        with self._lock:
            self.register(_APPENDED, rows)
            try:
                return int(self.execute(f"INSERT INTO {table} BY NAME FROM {_APPENDED}").fetchall()[0][0])
            finally:
                self.unregister(_APPENDED)

    @contextmanager
    def consume(self, stream: str) -> Iterator[Cursor]:
        """Gives a cursor over a stream's records, and moves its offset if the block ends without an exception.

        The block is a transaction, so what it writes through this connection commits with the offset.
        """
        _require_name("stream", stream)
        is_nested = self._require_session().in_transaction
        self.execute("BEGIN")
        try:
            self.execute(f"DESCRIBE STREAM {stream}")
            with self._holding_transaction(), self.cursor() as changes:
                result = changes._start(f"FROM {stream}", None)
                yield changes
                with self._lock:
                    self._require_session().consume(result)
        except BaseException:
            if not is_nested and self._session is not None:
                self.rollback()
            raise
        if not is_nested:
            self.commit()

    def commit(self) -> None:
        """Ends the transaction that BEGIN started, if there is one."""
        self._end_transaction("COMMIT")

    def rollback(self) -> None:
        self._end_transaction("ROLLBACK")

    def close(self) -> None:
        with self._lock:
            self._session = None

    @contextmanager
    def _holding_transaction(self) -> Iterator[None]:
        session = self._require_session()
        self._holds += 1
        session.hold_transaction(True)
        try:
            yield
        finally:
            self._holds -= 1
            session.hold_transaction(self._holds > 0)

    def _end_transaction(self, statement: str) -> None:
        with self._lock:
            if self._require_session().in_transaction:
                self.execute(statement)

    def _require_session(self) -> _core.Session:
        if self._session is None:
            raise InterfaceError("The connection is closed. Connect again.")
        return self._session

    def _run(self, sql: str, parameters: Parameters) -> _core.Result:
        positional = named = None
        if isinstance(parameters, Mapping):
            named = _to_row(parameters.items())
        elif isinstance(parameters, Sequence) and not isinstance(parameters, str | bytes | bytearray | memoryview):
            positional = _to_row(enumerate(parameters, 1))
        elif parameters is not None:
            raise UsageError(f"Parameters must be a list, a tuple or a dict, not {parameters!r}.")
        with self._lock:
            return self._require_session().execute(_arguments.text("sql", sql), positional, named)


def connect(
    warehouse: str | os.PathLike[str] | None = None, location: str | os.PathLike[str] | None = None
) -> Connection:
    """Opens a warehouse by its folder or its postgresql:// address, and creates it if it is missing.

    `location` says where a new warehouse keeps its tables, if not in its folder. Without a warehouse, no name outlasts
    the connection.
    """
    catalog = None if warehouse is None or warehouse == ":memory:" else _arguments.path("warehouse", warehouse)
    return Connection(_core.Session(catalog, _arguments.path("location", location or ""), None))
