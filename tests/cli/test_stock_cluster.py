"""Kudu's own command-line tool administers a cluster. The balancer is off, so only the tool and repairs move things."""

import collections
import json
import re

import pytest
from clustering import kudu_cluster, serve_cluster
from conftest import BINARY
from serving import REAL_KUDU_FLAGS, kudu, kudu_json, wait_until
from wire import RefusedError, call, decode, field

STILL = "--auto_rebalancing_enabled=false"
ROWS = 300


class Tool:
    """The tool, given a cluster's masters."""

    def __init__(self, cluster):
        self.cluster, self.masters = cluster, cluster.masters

    def __call__(self, command, *arguments, **options):
        return kudu(*command.split(), self.masters, *arguments, **options)

    @property
    def tservers(self):
        return {node.id: node for node in self.cluster.nodes if node.role != "master"}

    def ksck(self, *flags):
        text = self("cluster ksck", "--ksck_format=json_compact", *flags, code=None)
        return json.loads(text, strict=False)

    def create(self, name, replicas=3, buckets=0):
        columns = [{"column_name": "id", "column_type": "INT64", "is_nullable": False}]
        hashes = [{"columns": ["id"], "num_buckets": buckets}] if buckets else []
        table = {
            "table_name": name,
            "schema": {"columns": columns, "key_column_names": ["id"]},
            "partition": {"hash_partitions": hashes},
            "num_replicas": replicas,
        }
        self("table create", json.dumps(table))
        self.load(name)
        return self.await_tablets(name)[0]

    def load(self, name, start=0):
        self(
            "perf loadgen",
            f"--table_name={name}",
            "--num_threads=1",
            f"--num_rows_per_thread={ROWS}",
            f"--seq_start={start}",
        )

    def tablets(self, name):
        return [Tablet(summary) for summary in self.ksck(f"--tables={name}").get("tablet_summaries", [])]

    def await_tablets(self, name, condition=lambda _: True, health="HEALTHY"):
        def are_there():
            tablets = self.tablets(name)
            return all(tablet.health == health and condition(tablet) for tablet in tablets) and tablets

        return wait_until(are_there, f"the tablets of {name} are as wanted")

    def await_voters(self, name, voters):
        return self.await_tablets(name, lambda tablet: tablet.voters == voters and not tablet.learners)[0]

    def assert_whole(self, name, rows=ROWS):
        (table,) = self.ksck("--checksum_scan", f"--tables={name}")["checksum_results"]["tables"]
        for tablet in table["tablets"]:
            assert len({replica["checksum"] for replica in tablet["replica_checksums"]}) == 1, tablet
        assert f"Total count {rows} " in self("table scan", name, "--show_values=false")

    def roles_of_masters(self):
        listed = kudu_json("master", "list", self.masters, "--columns=rpc-addresses,role")
        return {master["rpc-addresses"]: master["role"] for master in listed}


class Tablet:
    """As the master describes it to ksck."""

    def __init__(self, summary):
        state = summary["master_cstate"]
        self.id, self.health, self.leader = summary["id"], summary["health"], state.get("leader_uuid")
        self.voters, self.learners = set(state.get("voter_uuids", [])), set(state.get("non_voter_uuids", []))
        self.follower = min(self.voters - {self.leader}, default=None)
        self.term = max(int(replica.get("consensus_state", {}).get("term", 0)) for replica in summary["replicas"])


@pytest.fixture(scope="module")
def tool(tmp_path_factory):
    """Three masters and four tablet servers, which each test leaves as it found them."""
    with kudu_cluster(tmp_path_factory.mktemp("cluster"), 3, 4, STILL) as cluster:
        yield Tool(cluster)


def spare_of(tool, tablet):
    (spare,) = tool.tservers.keys() - tablet.voters
    return spare


def test_ksck_tells_a_healthy_cluster_from_one_that_has_lost_servers(tool):
    tablet = tool.create("checked")
    tool.assert_whole("checked")
    report = wait_until(lambda: not (found := tool.ksck()).get("errors") and found, "ksck is content")
    assert [len(report[part]) for part in ("master_summaries", "tserver_summaries")] == [3, 4]
    assert "Warnings" not in tool("cluster ksck")
    assert sorted(tool.roles_of_masters().values()) == ["FOLLOWER", "FOLLOWER", "LEADER"]
    listed = kudu("remote_replica", "list", tool.tservers[tablet.leader].address, f"--tablets={tablet.id}")
    assert "Role: LEADER" in listed

    lost = [tool.tservers[server] for server in sorted(tablet.voters - {tablet.leader})]
    for node, health in zip(lost, ["UNDER_REPLICATED", "UNAVAILABLE"], strict=True):
        node.kill()
        assert [found.health for found in tool.tablets("checked")] == [health]
        assert "UNAVAILABLE" in tool("cluster ksck", code=1)
    for node in lost:
        node.start()
    tool.await_voters("checked", tablet.voters)


def test_leaders_step_down(tool):
    before = tool.create("stepping")
    for flags in [[], ["--abrupt"]]:
        tool("tablet leader_step_down", before.id, *flags)
        (after,) = tool.await_tablets("stepping", lambda tablet, term=before.term: tablet.term > term)
        assert flags or after.leader != before.leader
        before = after
    tool("tablet leader_step_down", before.id, f"--new_leader_uuid={before.follower}")
    tool.await_tablets("stepping", lambda tablet: tablet.leader == before.follower)
    stranger = spare_of(tool, before)
    assert stranger in tool("tablet leader_step_down", before.id, f"--new_leader_uuid={stranger}", code=1)
    tool.assert_whole("stepping")


def test_replicas_move(tool):
    tablet = tool.create("moving")
    for leaving in ["follower", "leader"]:
        source, spare = getattr(tablet, leaving), spare_of(tool, tablet)
        tool("tablet change_config move_replica", tablet.id, source, spare)
        tablet = tool.await_voters("moving", tablet.voters - {source} | {spare})
        folder = tool.tservers[source].directory / "tablets" / tablet.id
        wait_until(lambda folder=folder: not folder.exists(), "the old replica is deleted")
    tool.assert_whole("moving")


def test_a_replica_is_added_and_promoted_in_place_of_one_that_is_down(tool):
    """As in Kudu, the master would soon remove a replica that a healthy tablet has no need of."""
    tablet = tool.create("adding")
    spare, down = spare_of(tool, tablet), tool.tservers[tablet.follower]
    down.kill()
    tool("tablet change_config add_replica", tablet.id, spare, "NON_VOTER")
    tool.await_tablets("adding", lambda found: found.learners == {spare}, "UNDER_REPLICATED")
    assert "Already present" in tool("tablet change_config add_replica", tablet.id, spare, "VOTER", code=1)
    tool("tablet change_config change_replica_type", tablet.id, spare, "VOTER")
    tool.await_voters("adding", tablet.voters - {down.id} | {spare})
    down.start()
    tool.assert_whole("adding")


def test_a_demoted_or_removed_replica_is_replaced(tool):
    tablet = tool.create("removing")
    assert "leader" in tool("tablet change_config remove_replica", tablet.id, tablet.leader, code=1)
    for command, *kind in [["change_replica_type", "NON_VOTER"], ["remove_replica"]]:
        leaving, spare = tablet.follower, spare_of(tool, tablet)
        tool("tserver state enter_maintenance", leaving)  # Else it might get the replica back.
        tool(f"tablet change_config {command}", tablet.id, leaving, *kind)
        tablet = tool.await_voters("removing", tablet.voters - {leaving} | {spare})
        tool("tserver state exit_maintenance", leaving)
    tool.assert_whole("removing")


def test_calls_that_the_tool_makes_only_in_races_or_not_at_all(tool):
    tablet = tool.create("raw")
    leader, follower = tool.tservers[tablet.leader], tool.tservers[tablet.follower]
    tablet_id, consensus = tablet.id.encode(), b"kudu.consensus.ConsensusService"

    def first_field(address, *arguments):
        """Which is the error in most replies."""
        with pytest.raises(RefusedError) as caught:
            call(address, *arguments)
        return decode(decode(caught.value.args[0])[1][0])

    with_health = field(2, tablet_id) + field(3, 2)
    state = decode(first_field(leader.address, consensus, b"GetConsensusState", with_health)[2][0])
    config = decode(state[3][0])
    assert [decode(decode(peer)[5][0])[1] for peer in config[3]] == [[1]] * 3  # HEALTHY
    committed = first_field(leader.address, consensus, b"GetLastOpId", field(1, tablet_id) + field(3, 2))
    assert committed[1] == state[1]
    assert committed[2] > config[1]

    removal = field(1, tablet_id) + field(2, 2) + field(3, field(1, follower.id.encode()))
    for node, more, code in [
        (follower, b"", 15),  # NOT_THE_LEADER
        (leader, field(4, follower.id.encode()), 16),  # WRONG_SERVER_UUID
        (leader, field(5, config[1][0] + 1), 17),  # CAS_FAILED
        (leader, field(5, -1), 17),
        (leader, field(1, b"0" * 32), 6),  # TABLET_NOT_FOUND
    ]:
        assert first_field(node.address, consensus, b"ChangeConfig", removal + more)[1] == [code]
    tool.await_voters("raw", tablet.voters)

    refusal = first_field(follower.address, b"kudu.tserver.TabletServerService", b"Write", field(1, tablet_id))
    assert (refusal[1], decode(refusal[2][0])[1]) == ([15], [9])  # NOT_THE_LEADER, ILLEGAL_STATE: before its rows

    for address, role in tool.roles_of_masters().items():
        if role == "FOLLOWER":
            assert first_field(address, b"kudu.master.MasterService", b"ListTables", b"")[1] == [7]  # NOT_THE_LEADER
            assert len(call(address, b"kudu.master.MasterService", b"ListTabletServers", b"")[0][2]) == 4


def test_the_replication_factor_goes_up_and_down(tool):
    tool.create("resized", replicas=1, buckets=2)
    for factor in [2, 4, 3, 1]:
        tool("table set_replication_factor", "resized", factor)
        tool.await_tablets("resized", lambda tablet, count=factor: len(tablet.voters) == count and not tablet.learners)
        tool.assert_whole("resized")
    assert "REPLICAS 1" in tool("table describe", "resized")
    assert "from 1 to 7" in tool("table set_replication_factor", "resized", 8, code=1)


def test_a_quiescing_server_hands_its_leaderships_over(tmp_path):
    with kudu_cluster(tmp_path, 1, 3, STILL) as cluster:
        tool = Tool(cluster)
        node = tool.tservers[tool.create("t", buckets=6).leader]
        led = sum(tablet.leader == node.id for tablet in tool.tablets("t"))

        def leader_count():
            return int(kudu_json("tserver", "quiesce", "status", node.address)[0]["Tablet Leaders"])

        assert leader_count() == led
        kudu("tserver", "quiesce", "start", node.address)
        wait_until(lambda: leader_count() == 0, "it leads nothing")
        kudu("tserver", "quiesce", "start", node.address, "--error_if_not_fully_quiesced")
        tool.await_tablets("t", lambda tablet: tablet.leader != node.id)
        tool.load("t", start=ROWS)
        kudu("tserver", "quiesce", "stop", node.address)
        tool.assert_whole("t", 2 * ROWS)


def test_maintenance_rebalancing_and_unregistering(tmp_path):
    with kudu_cluster(tmp_path, 3, 4, STILL) as cluster:
        tool = Tool(cluster)
        node = cluster.nodes[-1]

        def states():
            listed = kudu_json("tserver", "list", tool.masters, "--columns=uuid,state")
            return {server["uuid"]: server["state"] for server in listed}

        def loads():
            return collections.Counter(server for tablet in tool.await_tablets("t") for server in tablet.voters)

        assert "has not been registered" in tool("tserver state enter_maintenance", "a" * 32, code=1)
        tool("tserver state enter_maintenance", node.id)
        assert states() == dict.fromkeys(tool.tservers, "NONE") | {node.id: "MAINTENANCE_MODE"}
        tool.create("t", buckets=4)
        assert loads()[node.id] == 0
        tool("tserver state exit_maintenance", node.id)
        assert "cluster is balanced" in tool("cluster rebalance")
        assert loads() == dict.fromkeys(tool.tservers, 3)

        assert "not presumed dead" in tool("tserver unregister", node.id, code=1)
        node.kill()
        tool("tserver unregister", node.id, "--force_unregister_live_tserver")
        tool.await_tablets("t", lambda tablet: node.id not in tablet.voters)
        assert node.id not in states()
        cluster.await_ksck()
        tool.assert_whole("t")


def test_a_forced_configuration_revives_a_tablet_that_has_lost_its_majority(tmp_path):
    with kudu_cluster(tmp_path, 1, 5, STILL) as cluster:
        tool = Tool(cluster)
        tablet = tool.create("t")
        tool.assert_whole("t")
        survivor, lost = tool.tservers[tablet.follower], tablet.voters - {tablet.follower}
        for server in lost:
            tool.tservers[server].kill()
        force = ["remote_replica", "unsafe_change_config", survivor.address, tablet.id]
        kudu(*force, min(lost), code=1)  # It must be among them itself.
        kudu(*force, survivor.id)
        tool.await_voters("t", tool.tservers.keys() - lost)
        tool.load("t", start=ROWS)
        tool.assert_whole("t", 2 * ROWS)


def test_a_forced_configuration_revives_the_catalog_too(tmp_path):
    with serve_cluster(tmp_path, 3, STILL) as cluster:
        tool = Tool(cluster)
        tablet = tool.create("t")
        tool.assert_whole("t")
        *lost, survivor = cluster.nodes
        for node in lost:
            node.kill()
        kudu("remote_replica", "unsafe_change_config", survivor.address, "0" * 32, survivor.id)
        kudu("remote_replica", "unsafe_change_config", survivor.tserver_address, tablet.id, survivor.id)
        tool.load("t", start=ROWS)
        assert f"Total count {2 * ROWS} " in tool("table scan", "t", "--show_values=false")


def test_masters_are_added_and_removed(tmp_path):
    with kudu_cluster(tmp_path, 1, 1, STILL) as cluster:
        tool = Tool(cluster)
        tool.create("t", replicas=1)
        for _ in range(2):
            node = cluster.new_node("master")
            # The tool starts the program that it is given, and hands the other flags on to it.
            program = f"--kudu_abs_path={BINARY.parent / 'kudu-master'}"
            where = [f"--fs_wal_dir={node.directory}", f"--fs_data_dirs={node.directory}"]
            tool("master add", node.address, program, *where, f"--rpc_bind_addresses={node.address}", *REAL_KUDU_FLAGS)
            tool.masters = cluster.masters
            node.flags.append(f"--master_addresses={cluster.masters}")
            node.start()
            cluster.await_health()
        wait_until(lambda: not tool.ksck().get("errors"), "the masters agree")
        roles = tool.roles_of_masters()
        assert sorted(roles.values()) == ["FOLLOWER", "FOLLOWER", "LEADER"]
        (leader,) = (node for node in cluster.nodes if roles.get(node.address) == "LEADER")
        tool("master remove", leader.address, code=1)
        leader.kill()
        assert leader.id in tool("master remove", leader.address, f"--master_uuid={'a' * 32}", code=1)
        tool("master remove", leader.address, f"--master_uuid={leader.id}")
        tool.masters = ",".join(roles.keys() - {leader.address})
        wait_until(lambda: not tool.ksck().get("errors"), "two masters agree")
        tool.assert_whole("t")


def test_any_one_node_that_serves_both_roles_will_do_for_a_client(tmp_path):
    with serve_cluster(tmp_path, 4, STILL) as cluster:
        tool = Tool(cluster)
        for number, node in enumerate(cluster.nodes):  # A leader, two followers, and one without the catalog.
            tool.masters = node.address
            tool.create(f"t{number}")
            assert len(kudu_json("tserver", "list", node.address)) == 4
        roles = tool.roles_of_masters()
        tool.masters = ",".join(roles)
        tool("cluster ksck", "--checksum_scan")
        assert re.search(r"^REPLICAS 3$", tool("table describe", "t3"), re.MULTILINE)

        (leader,) = (node for node in cluster.nodes if roles.get(node.address) == "LEADER")
        leader.kill()
        for node in cluster.nodes:
            if node.is_running:
                assert sorted(kudu("table", "list", node.address).split()) == ["t0", "t1", "t2", "t3"]
