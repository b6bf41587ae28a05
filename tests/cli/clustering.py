"""Clusters of real processes for tests. A node keeps its ports and its command line when it is started again."""

import contextlib
import json
import shutil
import signal
import subprocess

from conftest import BINARY
from ports import free_ports
from serving import Server, run_kudu, wait_until


class Node:
    """`role` is "both" for `nyala serve`, else "master" or "tserver". `address` is that of its first role."""

    def __init__(self, directory, role, flags):
        self.directory, self.role, self.flags = directory, role, list(flags)
        self.server = self.environment = None
        self.move()

    def move(self):
        """Takes other ports for the next start."""
        self.port, self.tserver_port = free_ports(2)
        self.address = f"127.0.0.1:{self.port}"
        self.tserver_address = f"127.0.0.1:{self.tserver_port}" if self.role == "both" else self.address

    @property
    def command(self):
        if self.role == "both":
            ports = [f"--master-port={self.port}", f"--tserver-port={self.tserver_port}"]
            return [BINARY, "serve", self.directory, *ports, *self.flags]
        where = [f"--fs_wal_dir={self.directory}", f"--rpc_bind_addresses={self.address}"]
        return [BINARY.parent / f"kudu-{self.role}", *where, *self.flags]

    def start(self):
        """Returns once it listens, which may be before it has joined."""
        self.server = Server(self.command, self.directory, self.environment)
        self.id = self.server.info["node_instance"]["permanent_uuid"]
        return self

    @property
    def is_running(self):
        return self.server is not None and self.server.process.poll() is None

    @property
    def log(self):
        return self.server.log

    def await_log(self, text):
        wait_until(lambda: text in self.log, f"{self.directory} logs '{text}'")

    def stop(self):
        self.server.stop()

    def kill(self):
        self.server.kill()

    def pause(self):
        self.server.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.server.process.send_signal(signal.SIGCONT)

    def wipe(self):
        self.kill()
        shutil.rmtree(self.directory)


class Cluster:
    """Use it in `with`. At the end the nodes that still run must stop cleanly."""

    def __init__(self, folder, *flags):
        folder.mkdir(exist_ok=True)
        self.folder, self.flags, self.nodes = folder, flags, []

    def new_node(self, role, *flags):
        node = Node(self.folder / f"node{len(self.nodes) + 1}", role, [*self.flags, *flags])
        self.nodes.append(node)
        return node

    def add(self, *flags):
        """Starts a `nyala serve` node, which joins the first that runs, and waits until it has."""
        joins = [f"--join={node.address}" for node in self.nodes if node.is_running][:1]
        node = self.new_node("both", *joins, *flags).start()
        node.await_log("Serving ")
        return node

    @property
    def masters(self):
        return ",".join(node.address for node in self.nodes if node.role != "tserver")

    @property
    def target(self):
        return f"kudu://{self.masters}"

    def nyala(self, *arguments, code=0):
        """Returns the output, or with a failure the errors."""
        result = subprocess.run(
            [BINARY, *map(str, arguments)], capture_output=True, text=True, timeout=300, check=False
        )
        assert code is None or result.returncode == code, f"{arguments}:\n{result.stdout}{result.stderr}"
        return result.stderr if code else result.stdout

    def sql(self, text, target=None):
        """Returns the lines of CSV, without the header."""
        return self.nyala("sql", target or self.target, "--format=csv", text).splitlines()[1:]

    def status(self):
        return json.loads(self.nyala("cluster", "status", self.target, "--format=json", code=None))

    def state_of(self, node):
        """Its entry in the status, or None."""
        return next((server for server in self.status()["servers"] if server["id"] == node.id), None)

    def await_health(self):
        """Until the nodes that run are live, as many hold the catalog as should, and every tablet is whole."""
        running = [node for node in self.nodes if node.is_running]
        masters = sum(node.role == "master" for node in running) or min(3, len(running))

        def is_healthy():
            status = self.status()
            live = {server["id"]: server for server in status["servers"] if server["live"]}
            return (
                all(node.id in live for node in running)
                and sum(server["catalog"] in ("leader", "follower") for server in live.values()) >= masters
                and not any(t["unavailable"] or t["under_replicated"] or t["moving"] for t in status["tables"])
            )

        wait_until(is_healthy, "the cluster is healthy")

    def await_ksck(self, masters=None):
        """It also wants every replica to know its leader and members, which they may learn after the master has."""
        wait_until(lambda: run_kudu("cluster", "ksck", masters or self.masters).returncode == 0, "ksck is content")

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        with contextlib.ExitStack() as stack:
            for node in self.nodes:
                if node.server:
                    stack.callback(node.kill)
                    if failure:
                        print(f"==== {node.directory}\n{node.log[-6000:]}")
            running = [node for node in self.nodes if node.is_running and not failure]
            for node in running:
                node.resume()
                node.server.process.terminate()
            for node in running:
                assert node.server.process.wait(120) == 0, node.log


@contextlib.contextmanager
def serve_cluster(folder, count=3, *flags):
    with Cluster(folder, *flags) as cluster:
        for _ in range(count):
            cluster.add()
        cluster.await_health()
        yield cluster


@contextlib.contextmanager
def kudu_cluster(folder, master_count=3, tserver_count=3, *flags):
    """Nyala as kudu-master and kudu-tserver."""
    with Cluster(folder, *flags) as cluster:
        for master in [cluster.new_node("master") for _ in range(master_count)]:
            master.flags.append(f"--master_addresses={cluster.masters}")
        for _ in range(tserver_count):
            cluster.new_node("tserver", f"--tserver_master_addrs={cluster.masters}")
        for node in cluster.nodes:
            node.start()
        cluster.await_health()
        yield cluster
