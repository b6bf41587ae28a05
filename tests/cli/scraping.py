"""Reads a server's metrics, and gives it a workload whose counts are known."""

import json

import browsing

AWKWARD_NAME = "<script>\"a\\b'\n}é"


def web_address(server):
    return "{host}:{port}".format(**server.info["bound_http_addresses"][0])


def fetch(address, path):
    """Returns the status and the text."""
    status, _, text = browsing.fetch(f"http://{address}{path}")
    return status, text


def get(server, path):
    status, text = fetch(web_address(server), path)
    assert status == 200, f"{path}: {status} {text}"
    return text


def get_json(server, path):
    return json.loads(get(server, path))


def values(entity):
    """A histogram's value is its whole object."""
    return {metric["name"]: metric.get("value", metric) for metric in entity["metrics"]}


def role_metrics(server, role):
    (entity,) = get_json(server, f"/metrics?types=server&ids=kudu.{role}")
    return values(entity)


def table_sums(server, table):
    """Of the table's replicas on that server."""
    entities = get_json(server, "/metrics?types=tablet&merge_rules=tablet|table|table_name")
    return next((values(entity) for entity in entities if entity["id"] == table), {})


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def create(name, tablets=3, replicas=1):
    return (
        f"CREATE TABLE {quoted(name)} (k INT PRIMARY KEY, v INT) PARTITION BY HASH (k) PARTITIONS {tablets} "
        f"STORED AS KUDU TBLPROPERTIES ('kudu.num_tablet_replicas' = '{replicas}');"
    )


def workload(name):
    return f"""
        INSERT INTO {quoted(name)} SELECT range, 0 FROM range(1000);
        INSERT INTO {quoted(name)} SELECT range, 1 FROM range(993, 1000);
        UPSERT INTO {quoted(name)} SELECT range, 2 FROM range(950, 1070);
        UPDATE {quoted(name)} SET v = 3 WHERE k < 31;
        DELETE FROM {quoted(name)} WHERE k >= 100 AND k < 113;
    """


WORKLOAD_COUNTS = {
    "rows_inserted": 1000,
    "insertions_failed_dup_key": 7,
    "rows_upserted": 120,
    "upserts_as_updates": 50,
    "rows_updated": 31,
    "rows_deleted": 13,
    "live_row_count": 1057,
    "all_transactions_inflight": 0,
    "write_transactions_inflight": 0,
    "replica_lag_entries": 0,
    "ops_behind_leader": 0,
}


def has_counts(server, table):
    return WORKLOAD_COUNTS.items() <= table_sums(server, table).items()
