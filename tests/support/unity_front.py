"""A proxy before Unity Catalog's server, and a small table to try it with."""

import json

import pyarrow as pa
from support import unity
from support.proxy import Proxy, Reply
from support.warehouses import rows

COLUMNS = pa.schema({"id": pa.int64()})
TOKEN = "unity-token-83ac"


def ids(*numbers):
    return pa.table({"id": numbers}, COLUMNS)


def append(table, *numbers):
    added = table.add(ids(*numbers))
    table.commit(added)
    return added


def read(con, source="t"):
    return [number for (number,) in rows(con, f"SELECT id FROM {source} ORDER BY id")]


def as_json(body, status=200):
    return Reply(status, json.dumps(body).encode())


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


class Front(Proxy):
    """Stands before the server. `rules` maps a part of a URL to what answers such requests."""

    def __init__(self, server):
        super().__init__(server.port)
        self.server, self.schema, self.rules = server, server.create_schema(), {}
        self.t = f"uc.{self.schema}.t"
        self.hook = lambda request: next((v for k, v in self.rules.items() if k in request.path), self.forward)(request)
        # information_schema opens every listed table, and those of other tests lie in stores that this test lacks.
        self.edit("schemas?", lambda reply: reply.update(schemas=[{"name": self.schema}], next_page_token=None))

    def attach(self, con, options=f", TOKEN '{TOKEN}'"):
        con.execute(f"ATTACH '{self.url}' AS uc (TYPE unity, WAREHOUSE '{unity.CATALOG}' {options})")

    def use(self, con, *options):
        self.attach(con, *options)
        con.execute(f"USE SCHEMA uc.{self.schema}")

    def edit(self, part, change):
        """Lets `change` alter the server's replies."""

        def answer(request):
            reply = self.forward(request)
            if reply.status != 200:
                return reply
            change(body := json.loads(reply.body))
            return as_json(body)

        self.rules[part] = answer

    def hide_delta_api(self):
        self.rules["delta/v1"] = lambda request: Reply(404)

    def asked(self, part):
        return [request for request in self.requests if part in request.path]
