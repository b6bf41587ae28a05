"""Servers with many directories, and disks that go bad or are really small, for tests that judge from outside."""

import contextlib
import json
import os
import re
import subprocess

import pytest
from clustering import Cluster, Node
from conftest import BINARY
from serving import kudu, wait_until

ALL_CALLS = "open,read,write,sync"
ROWS = 20

long = pytest.mark.skipif(not os.environ.get("NYALA_ALL_DISK_FAULTS"), reason="run by `make test-all`")


def with_faults(rules):
    """The environment of a process whose files behave as that file of rules says."""
    library = BINARY.parents[1] / "tests/libnyala_faults.so"
    assert library.exists(), "build the target nyala_faults"
    return {
        **os.environ,
        "LD_PRELOAD": str(library),
        "NYALA_FAULTS": str(rules),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }


class SpreadNode(Node):
    """A tablet server under tests/faults/preload.c. Its `directory` has only the metadata."""

    def __init__(self, directory, flags):
        super().__init__(directory, "tserver", flags)
        self.wals = [directory.with_name(f"{directory.name}-wal{i}") for i in range(3)]
        self.datas = [directory.with_name(f"{directory.name}-data{i}") for i in range(2)]
        self.rules = directory.with_suffix(".faults")
        self.environment = with_faults(self.rules)
        self.mend()

    @property
    def layout(self):
        wals, datas = (",".join(map(str, roots)) for roots in (self.wals, self.datas))
        return [f"--fs_metadata_dir={self.directory}", f"--fs_wal_dirs={wals}", f"--fs_data_dirs={datas}"]

    @property
    def command(self):
        return [BINARY.parent / "kudu-tserver", *self.layout, f"--rpc_bind_addresses={self.address}", *self.flags]

    def set_rule(self, rule):
        draft = self.rules.with_suffix(".draft")
        draft.write_text(rule)
        draft.replace(self.rules)

    def fail(self, path, error, calls=ALL_CALLS):
        self.set_rule(f"fail {error} {calls} {path}")

    def hang(self, path, calls):
        self.set_rule(f"hang 0 {calls} {path}")

    def mend(self):
        self.set_rule("")


class Site:
    """A master, a SpreadNode, and two plain tablet servers. Each table has one tablet. The `lone` ones have their only
    replica on the SpreadNode, and the `shared` ones have three. `keys` has the rows that were acknowledged."""

    def __init__(self, cluster, flags):
        self.cluster = cluster
        cluster.new_node("master", "--auto_rebalancing_enabled=false").start()
        masters = f"--tserver_master_addrs={cluster.masters}"
        self.node = SpreadNode(cluster.folder / "spread", [masters, *flags])
        cluster.nodes.append(self.node.start())
        cluster.await_health()
        self.keys, self.next_key = {}, 0
        self.lone = self.create("lone", 1)
        self.peers = [cluster.new_node("tserver", masters).start() for _ in range(2)]
        cluster.await_health()
        self.shared = self.create("shared", 3)
        self.tables = self.lone | self.shared
        self.write(self.tables)
        self.tablets = {name: tablet["id"] for name, tablet in self.await_whole().items()}

    def create(self, prefix, replicas):
        names = [f"{prefix}{i}" for i in range(6)]
        shape = f"(id bigint primary key, text string) tblproperties ('kudu.num_tablet_replicas' = '{replicas}')"
        self.cluster.sql(";".join(f"create table {name} {shape}" for name in names))
        self.keys |= {name: set() for name in names}
        return set(names)

    def take_keys(self):
        self.next_key += ROWS
        return range(self.next_key - ROWS, self.next_key)

    def write(self, tables):
        keys = self.take_keys()
        rows = f"from range({keys.start}, {keys.stop})"
        self.cluster.sql(";".join(f"insert into {name} select range, 'a row of {name}' {rows}" for name in tables))
        for name in tables:
            self.keys[name] |= set(keys)

    def delete_half(self, tables):
        self.cluster.sql(";".join(f"delete from {name} where id % 2 = 0" for name in tables))
        for name in tables:
            self.keys[name] = {key for key in self.keys[name] if key % 2}

    def logged_in(self, root):
        """The tables whose rows can be seen in its files."""
        contents = b"".join(file.read_bytes() for file in root.glob("wals/*"))
        return {name for name in self.tables if f"a row of {name}".encode() in contents}

    def stored_in(self, root):
        return {name for name, tablet in self.tablets.items() if (root / "tablets" / tablet).exists()}

    def ksck(self, *flags):
        text = kudu("cluster", "ksck", self.cluster.masters, "--ksck_format=json_compact", *flags, code=None)
        return json.loads(text, strict=False)

    def summaries(self):
        return {tablet["table_name"]: tablet for tablet in self.ksck().get("tablet_summaries", [])}

    def memberships(self):
        """For each shared table, a number that changes whenever a replica is replaced."""
        return {
            name: max(int(replica["consensus_state"].get("opid_index", -1)) for replica in tablet["replicas"])
            for name, tablet in self.await_whole(self.shared).items()
        }

    def await_whole(self, tables=None):
        tables = tables or self.tables

        def are_whole():
            found = {name: tablet for name, tablet in self.summaries().items() if name in tables}
            return len(found) == len(tables) and all(map(is_whole, found.values())) and found

        return wait_until(are_whole, f"{sorted(tables)} are healthy")

    def await_loss_of(self, lost, memberships):
        """Exactly these have lost their replica on the node: the lone ones for now, and the others have a new one."""
        assert lost & self.lone and lost & self.shared and self.lone - lost and self.shared - lost, lost

        def changed():
            return {name for name, index in self.memberships().items() if index != memberships[name]}

        wait_until(lambda: changed() >= lost & self.shared, f"the replicas of {sorted(lost)} are replaced")
        wait_until(lambda: self.failed() == lost & self.lone, f"just the lone ones of {sorted(lost)} have failed")
        serving = self.tables - (lost & self.lone)
        self.write(serving)
        self.assert_rows(serving)
        assert changed() == lost & self.shared
        assert {table["name"] for table in self.cluster.status()["tables"] if table["unavailable"]} == lost & self.lone
        assert self.node.is_running

    def failed(self):
        listing = kudu("remote_replica", "list", self.node.address, "--noinclude_schema")
        states = dict(re.findall(r"Tablet id: (\w+)\nState: (\w+)", listing))
        return {name for name, tablet in self.tablets.items() if states.get(tablet) == "FAILED"}

    def assert_rows(self, tables):
        """Every replica has the same rows, and they are the ones that were acknowledged."""
        self.await_whole(tables)
        report = self.ksck("--checksum_scan", f"--tables={','.join(tables)}")
        assert not report.get("errors"), report
        assert {table["name"] for table in report["checksum_results"]["tables"]} == tables
        for table in report["checksum_results"]["tables"]:
            sums = [replica["checksum"] for replica in table["tablets"][0]["replica_checksums"]]
            assert sums == sums[:1] * (1 if table["name"] in self.lone else 3), table
        query = " union all ".join(f"select '{name}', id from {name} where text = 'a row of {name}'" for name in tables)
        assert sorted(self.cluster.sql(query)) == sorted(f"{name},{key}" for name in tables for key in self.keys[name])

    def assert_all_is_back(self, memberships):
        """After a restart, with nothing replaced since `memberships`."""
        self.assert_rows(self.tables)
        self.write(self.tables)
        assert self.memberships() == memberships
        kudu("cluster", "ksck", self.cluster.masters, "--checksum_scan")


def is_whole(tablet):
    return tablet["health"] == "HEALTHY" and not tablet["master_cstate"].get("non_voter_uuids")


@contextlib.contextmanager
def open_site(folder, *flags):
    with Cluster(folder.resolve()) as cluster:
        yield Site(cluster, flags)


class Volume:
    """A tmpfs at `path` for commands that start with `enter`, and at `outside` for this process. It lives in a mount
    namespace of its own, which ends with this process at the latest."""

    def __init__(self, path, size_mib):
        path.mkdir(parents=True)
        script = f'mount -t tmpfs -o size={size_mib}m nyala "$0" && echo mounted && exec cat'
        as_user = os.geteuid() != 0
        command = ["unshare", "-rm" if as_user else "-m", "sh", "-c", script, path]
        self.holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        if self.holder.stdout.readline() != b"mounted\n":
            pytest.skip(f"no small volume can be mounted here: {self.holder.communicate()[1].decode()}")
        self.path, self.outside = path, f"/proc/{self.holder.pid}/root{path}"
        self.enter = ["nsenter", f"--target={self.holder.pid}", "--mount"]
        self.enter += ["--user", "--preserve-credentials"] if as_user else []

    def fill(self):
        """As another program would, to the last byte."""
        with open(f"{self.outside}/ballast", "ab", buffering=0) as file, pytest.raises(OSError, match="No space"):
            while True:
                file.write(bytes(1 << 20))

    def remove_ballast(self):
        os.remove(f"{self.outside}/ballast")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.holder.communicate()


class CrampedNode(Node):
    """`nyala serve`, with its directory on a volume."""

    def __init__(self, directory, volume, flags):
        super().__init__(directory, "both", flags)
        self.volume = volume

    @property
    def command(self):
        inner = self.volume.path / "db"
        return [*self.volume.enter, *(inner if word == self.directory else word for word in super().command)]
