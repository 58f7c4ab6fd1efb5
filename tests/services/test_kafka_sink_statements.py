"""Sinks that a warehouse keeps, with a real Kafka broker as their target."""

import pytest
from support.kafka_topics import Topic
from support.tasks import once, runner_command

import lakewake


def test_a_view_and_its_table_reach_their_topics(con, warehouse, broker, monkeypatch):
    monkeypatch.setenv("LAKEWAKE_SINK_PIECE_BYTES", "1")
    events, latest = Topic(broker), Topic(broker)
    con.execute(f"""
        CREATE TABLE t (id INT PRIMARY KEY, g INT); INSERT INTO t VALUES (1, 1), (2, 2);
        CREATE VIEW v AS SELECT g, count(*) AS n FROM t GROUP BY g;
        CREATE SINK counts FROM v INTO '{broker.address}' TOPIC '{events.name}';
        CREATE SINK plain FROM t INTO '{broker.address}' TOPIC '{latest.name}' FORMAT upsert
          OPTIONS ('linger.ms' = '1')""")
    assert once(runner_command(warehouse)).returncode == 0
    con.execute("UPDATE t SET g = 1; INSERT INTO t VALUES (3, 3); ALTER SINK counts REFRESH; ALTER SINK plain REFRESH")
    by_key = {}
    for key, value in events.decoded():
        by_key.setdefault(key["g"], []).append(value and (value["op"], value["after"] and value["after"]["n"]))
    assert by_key == {1: [("r", 1), ("u", 2)], 2: [("r", 1), ("d", None), None], 3: [("c", 1)]}
    assert {key["id"]: value["g"] for key, value in latest.decoded()} == {1: 1, 2: 1, 3: 3}

    with pytest.raises(lakewake.Error, match=r"replaced.*To start again"):
        con.execute("CREATE OR REPLACE VIEW v AS SELECT g, 0 AS n FROM t GROUP BY g; ALTER SINK counts REFRESH")
    assert len(events.records()) == 6


@pytest.mark.parametrize("source", ["t", "v"])
@pytest.mark.parametrize("is_unique", [False, True])
def test_a_key_stays_while_a_row_has_it_unless_it_is_said_to_be_unique(con, broker, source, is_unique):
    topic = Topic(broker)
    con.execute(f"""
        CREATE TABLE t (id INT, item TEXT); INSERT INTO t VALUES (1, 'a'), (2, 'c');
        CREATE VIEW v AS FROM t WHERE item <> '';
        CREATE SINK s FROM {source} INTO '{broker.address}' TOPIC '{topic.name}' KEY (id) FORMAT upsert
          OPTIONS ('unique.key' = '{str(is_unique).lower()}')""")
    for change in ("SELECT 1", "INSERT INTO t VALUES (1, 'b')", "DELETE FROM t WHERE item IN ('b', 'c')"):
        con.execute(f"{change}; ALTER SINK s REFRESH")
    items = {}
    for key, value in topic.decoded():
        items.setdefault(key["id"], []).append(value and value["item"])
    assert items == {1: ["a", "b", None] + ["a"] * (not is_unique), 2: ["c", None]}
