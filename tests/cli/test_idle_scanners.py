"""A client that opens scanners and never reads them does not stop the scans of others."""

import pytest
from conftest import Database
from serving import serve, tablet_server_of
from wire import RefusedError, connect, describe_table, field


def test_scans_go_on_beside_clients_that_hoard_scanners(tmp_path):
    with serve(tmp_path / "db", "--memory-limit=256MiB", "--scanner_ttl_ms=3600000") as server:
        db, address = Database(f"kudu://{server.address}"), tablet_server_of(server)
        db.sql("create table t (k bigint primary key); insert into t from range(10)")
        tablet, columns = describe_table(server.address, b"t")
        without_rows = field(2, field(1, tablet) + field(4, columns["k"])) + field(4, 0)

        def hoard(refusal):
            with connect(address) as call, pytest.raises(RefusedError, match=refusal):
                for _ in range(100000):
                    call(b"kudu.tserver.TabletServerService", b"Scan", without_rows)

        hoard("its whole share")
        assert db.value("select sum(k) from t") == 45
        assert "expires early" not in server.log
        hoard("do not fit")
        assert db.value("select sum(k) from t") == 45
        assert "expires early" in server.log
