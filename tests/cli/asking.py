"""Ranger policies in files, and a user's calls to a secured server, made as a client would make them."""

import json
import struct

from wire import RefusedError, call, decode, field

MASTER, TABLETS, OWN = b"kudu.master.MasterService", b"kudu.tserver.TabletServerService", b"nyala.NyalaService"
INSERT, UPDATE, DELETE, UPSERT = 1, 2, 3, 5
ORDERED = field(5, 2) + field(11, 2)
FORMATS = {1: "b", 5: "i", 7: "q", 8: "QQ", 18: "?"}  # By DataType. A string is an offset and a size.


def resources(path):
    return {
        level: {"values": [value]}
        for level, value in zip(("database", "table", "column"), path.split("/"), strict=False)
    }


def item(users, accesses, **more):
    return {
        "users": users.split(),
        "accesses": [{"type": kind, "isAllowed": True} for kind in accesses.split()],
        **more,
    }


def allow(path, users, accesses, **more):
    return {"resources": resources(path), "policyItems": [item(users, accesses, **more)]}


def deny(path, users, accesses):
    return {"resources": resources(path), "denyPolicyItems": [item(users, accesses)]}


def mask(path, users, kind):
    items = [item(users, "select", dataMaskInfo={"dataMaskType": kind, "valueExpr": "upper({col})"})]
    return {"policyType": 1, "resources": resources(path), "dataMaskPolicyItems": items}


def row_filter(path, users, text):
    items = [item(users, "select", rowFilterInfo={"filterExpr": text})]
    return {"policyType": 2, "resources": resources(path), "rowFilterPolicyItems": items}


def policy_flags(folder, policies):
    """Writes the policies of both services, and returns the flags that name the files."""
    numbered = [
        {"id": number, "name": str(number), "isEnabled": True, **policy} for number, policy in enumerate(policies, 1)
    ]
    for name, is_hive in (("kudu", False), ("hive", True)):
        chosen = [policy for policy in numbered if ("policyType" in policy) == is_hive]
        (folder / f"{name}.json").write_text(json.dumps({"serviceName": name, "policies": chosen}))
    return [f"--ranger_policy_file={folder}/kudu.json", f"--ranger_hive_policy_file={folder}/hive.json"]


def named(table):
    return field(1, field(2, table.encode()))


def fixed64(number, value):
    return bytes([number << 3 | 1] if number < 16 else [number << 3 & 127 | 129, number >> 4]) + value


def cell(value):
    return value.encode() if isinstance(value, str) else struct.pack("<q", value)


def equals(column, value):
    return field(13, field(1, column.encode()) + field(3, field(1, cell(value))))


def key(number):
    return struct.pack(">Q", number + 2**63)


def refusal(action, *arguments, **options):
    """What the server says. The action must fail."""
    try:
        outcome = action(*arguments, **options)
    except RefusedError as error:
        return error.args[0].decode(errors="replace")
    raise AssertionError(f"not refused: {outcome}")


class User:
    def __init__(self, name, master):
        self.name, self.master = name, master

    def call(self, address, *arguments):
        return call(address, *arguments, user=self.name.encode())

    def ask(self, method, request=b"", service=MASTER):
        return self.call(self.master, service, method.encode(), request)[0]

    def tables(self):
        """The row count of each, or None."""
        return {info[2][0].decode(): next(iter(info[3]), None) for info in map(decode, self.ask("ListTables")[2])}

    def open(self, table):
        return Table(self, table)

    def alter(self, table, change):
        return self.ask("AlterTable", named(table) + change)

    def set_property(self, table, name, value):
        return self.alter(table, field(6, field(1, name.encode()) + field(2, value.encode())))

    def rename_column(self, table, old, new):
        return self.alter(table, field(2, field(1, 3) + field(4, field(1, old.encode()) + field(2, new.encode()))))

    def create(self, table, more=b""):
        column = field(2, b"k") + field(3, 7) + field(4, 1)
        return self.ask("CreateTable", field(1, table.encode()) + field(2, field(1, column)) + field(4, 1) + more)


class Table:
    """Its first tablet, at the replica that leads."""

    def __init__(self, user, name):
        self.user = user
        schema = user.ask("GetTableSchema", named(name))
        self.id, self.token = schema[4][0], schema[8][0]
        self.properties = {entry[1][0].decode(): entry[2][0].decode() for entry in map(decode, schema[9])}
        self.columns = {column[2][0].decode(): column for column in map(decode, decode(schema[2][0])[1])}
        self.columns["gone"] = decode(field(2, b"gone") + field(3, 18) + field(6, b"\0"))
        tablet = decode(user.ask("GetTableLocations", named(name))[2][0])
        self.tablet = tablet[1][0]
        replica = min(map(decode, tablet[4]), key=lambda replica: replica[2] != [1])
        address = decode(decode(replica[1][0])[2][0])
        self.server = f"{address[1][0].decode()}:{address[2][0]}"

    def describe(self, number, names):
        def one(column):
            return b"".join(field(part, value) for part in (2, 3, 4, 5, 11) for value in column[part])

        deleted = field(6, b"\0")
        return b"".join(field(number, one(self.columns[name]) + deleted * (name == "gone")) for name in names)

    def call(self, method, request, service=TABLETS):
        return self.user.call(self.server, service, method.encode(), request)

    def opening(self, names, options=b""):
        token = field(15, self.token) if self.token else b""
        return field(1, self.tablet) + self.describe(4, names.split()) + token + options

    def start_scan(self, names, options=b"", batch_bytes=1 << 20):
        return self.call("Scan", field(2, self.opening(names, options)) + field(4, batch_bytes))

    def scan(self, names, options=b""):
        reply, sidecars = self.start_scan(names, options)
        assert not any(reply[3]), "the rows should fit in one reply"
        columns = [self.columns[name] for name in names.split()]
        count = sum(sum(decode(block)[1]) for block in reply[4])
        size = len(sidecars[0]) // count if count and columns else 0
        return [
            read_row(columns, sidecars[0][i * size : (i + 1) * size] if size else b"", sidecars[-1:])
            for i in range(count)
        ]

    def split(self, names):
        request = field(1, self.tablet) + field(4, 1) + self.describe(5, names.split()) + field(6, self.token)
        return [decode(part) for part in self.call("SplitKeyRange", request)[0][2]]

    def write(self, operation, number):
        """Of a row that gives only its key k, unless it is an update. Returns the number of row errors."""
        names = ["k", "n"] if operation == UPDATE else ["k"]
        row = bytes([operation, 2 ** len(names) - 1]) + b"\0" * (operation == UPDATE) + cell(number) * len(names)
        request = field(1, self.tablet) + field(2, self.describe(1, names)) + field(3, field(2, row))
        return len(self.call("Write", request + field(6, self.token))[0][2])


def read_row(columns, row, strings):
    cells, at = [], 0
    for column in columns:
        layout = "<" + FORMATS[column[3][0]]
        value = struct.unpack_from(layout, row, at)
        at += struct.calcsize(layout)
        cells.append(strings[0][value[0] : sum(value)].decode() if len(value) == 2 and value[1] else value[0])
    nulls = int.from_bytes(row[at:], "little")
    return tuple(None if nulls >> i & 1 else value for i, value in enumerate(cells))
