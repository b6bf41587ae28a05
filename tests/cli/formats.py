"""What tests/formats/make.py, which writes old directories, shares with the test that opens them."""

import contextlib
import json
import struct
from dataclasses import dataclass

from conftest import BINARY, run_nyala
from serving import Server, role_command, tablet_server_of, wait_until
from wire import call, decode, describe_table, field

# Each layout's directories.
LAYOUTS = {"embedded": ["db"], "roles": ["master", "tserver"]}


@dataclass
class Running:
    master: Server
    tablet_server: str

    @property
    def target(self):
        return f"kudu://{self.master.address}"


@contextlib.contextmanager
def running(layout, folder, env=None):
    """Serves the layout's directories, and in the end kills the servers."""

    def start(command, name):
        server = Server(command, folder / name, env)
        servers.callback(server.kill)
        return server

    with contextlib.ExitStack() as servers:
        if layout == "embedded":
            master = start([BINARY, "serve", folder / "db", "--master-port=0", "--tserver-port=0"], "db")
        else:
            command = role_command(BINARY.parent, "master", folder / "master")
            master = start([*command, "--default_num_replicas=1"], "master")
            command = role_command(BINARY.parent, "tserver", folder / "tserver")
            tserver = start([*command, f"--tserver_master_addrs={master.address}"], "tserver")
            # Until then the master gives the address that it has stored.
            wait_until(lambda: tablet_server_of(master) == tserver.address, "the tablet server has reported")
        yield Running(master, tablet_server_of(master))


def query(target, sql):
    """The rows as lists. Numbers with a point stay text, so that no digit is lost."""
    output = run_nyala("sql", target, sql, "--format=json").stdout
    return [list(row.values()) for row in json.loads(output, parse_float=str)]


def numbered_insert(servers, number):
    """Inserts the keys `number`, 0 and `number` into the table `requests`, as that request of a client of its own.

    Returns the reply's timestamp and the rows that failed. Run a second time, all three would.
    """
    tablet, columns = describe_table(servers.master.address, b"requests")
    rows = b"".join(struct.pack("<BBq", 1, 1, key) for key in (number, 0, number))
    request = field(1, tablet) + field(2, field(1, columns["k"])) + field(3, field(2, rows))
    request_id = field(15, field(1, b"client %d" % number) + field(2, number) + field(3, number) + field(4, 1))
    reply, _ = call(servers.tablet_server, b"kudu.tserver.TabletServerService", b"Write", request, request_id)
    return [int.from_bytes(reply[3][0], "little"), [decode(error)[1][0] for error in reply[2]]]
