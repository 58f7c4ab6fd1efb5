"""Helps the tests that use a mock of a REST catalog."""


def metadata_at(location):
    """That of a table whose files are missing, so that a read shows how the store is asked."""
    snapshot = {"snapshot-id": 1, "sequence-number": 1, "timestamp-ms": 1, "manifest-list": f"{location}/list.avro"}
    column = {"id": 1, "name": "id", "type": "int", "required": False}
    return {
        "format-version": 2,
        "table-uuid": "00000000-0000-4000-8000-000000000001",
        "location": location,
        "last-sequence-number": 1,
        "last-updated-ms": 1,
        "last-column-id": 1,
        "schemas": [{"type": "struct", "schema-id": 0, "fields": [column]}],
        "current-schema-id": 0,
        "partition-specs": [{"spec-id": 0, "fields": []}],
        "default-spec-id": 0,
        "last-partition-id": 999,
        "sort-orders": [{"order-id": 0, "fields": []}],
        "default-sort-order-id": 0,
        "current-snapshot-id": 1,
        "snapshots": [snapshot | {"summary": {"operation": "append"}}],
    }


def attach(con, catalog, options):
    listed = "".join(f", '{name}' '{text}'" for name, text in options.items())
    con.execute(f"ATTACH '{catalog.url}' AS lake (TYPE iceberg_rest{listed})")
