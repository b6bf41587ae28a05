"""The tables, servers and files that some examples assume."""

import os
import re
import shlex
import signal
from datetime import UTC, datetime
from pathlib import Path

from issuing import Issuer
from kerberos import Kdc
from reader import Reader
from serving import REAL_KUDU_FLAGS

DEMO = "kudu://127.0.0.1:7051"


def sql(statements: str, target: str = "db") -> str:
    return f"nyala sql {target} {shlex.quote(statements)}"


def serve(reader: Reader, commands: str) -> None:
    reader.run(commands)
    reader.start("nyala serve db")


def note_the_time(reader: Reader) -> None:
    reader.environment["THEN"] = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def note_the_position(reader: Reader) -> None:
    reader.environment["NOW"] = reader.run(sql("select max(_ts) from prices$changes") + " --format csv").split()[1]


def install_library(reader: Reader) -> None:
    reader.run('cmake --install "$BIN/.." --component library --prefix "$HERE/prefix"; ln -s "$ROOT/examples" .')
    libraries = Path("prefix/lib").absolute()
    reader.environment |= {"PKG_CONFIG_PATH": f"{libraries}/pkgconfig", "LD_LIBRARY_PATH": str(libraries)}


def users_and_script(reader: Reader) -> None:
    reader.stop()
    reader.run(sql("create table users (id int primary key); insert into users values (1)"))
    Path("script.sql").write_text("select * from users;\n")


def flight_that_changes(reader: Reader) -> None:
    reader.run(sql("create table flights (id int primary key, gate string); insert into flights values (1, 'C2')"))
    note_the_time(reader)
    reader.run(sql("insert into flights values (7, 'A1'); update flights set gate = 'B4' where id = 7"))
    reader.run(sql("delete from flights where id = 7"))


def use_demo_cluster(reader: Reader) -> None:
    reader.start("nyala cluster up demo")
    reader.environment["TARGET"] = DEMO


def demo_with_orders(reader: Reader) -> None:
    use_demo_cluster(reader)
    reader.run(sql("create table orders (id int primary key) partition by hash partitions 6", DEMO))
    reader.until(f"nyala doctor {DEMO}")


def await_death(reader: Reader, address: str) -> None:
    reader.until(f"(nyala doctor {DEMO} || true) | grep 'dead-server: {address}'")


def stop_third_demo_node(reader: Reader) -> None:
    parent = reader.servers[-1].pid
    nodes = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
    (third,) = (node for node in nodes if "demo/node3" in Path(f"/proc/{node}/cmdline").read_text())
    os.kill(int(third), signal.SIGTERM)
    await_death(reader, "127.0.0.1:7055")


def directory_in_use(reader: Reader) -> None:
    reader.stop()
    reader.run("mkdir a; " + sql("create table t (k int primary key); insert into t values (1), (2)", "a/db"))


def choose_server(reader: Reader, address: str) -> None:
    listed = reader.run("kudu tserver list $M --columns=uuid,rpc-addresses --format=csv")
    (reader.environment["ID"],) = re.findall(rf"(\w+),{address}:7050", listed)


def add_fourth_node(reader: Reader) -> None:
    """So that one can be removed from under three replicas."""
    reader.environment["M"] = "a:7051,b:7051,c:7051"
    reader.until("nyala cluster status kudu://$M")
    reader.start("nyala serve d --host 127.0.0.4 --join a:7051")
    choose_server(reader, "127.0.0.4")


def stop_fourth_node(reader: Reader) -> None:
    reader.stop(keep=3)
    await_death(reader, "127.0.0.4")


def lose_the_majority(reader: Reader) -> None:
    reader.run("kudu tserver quiesce stop a:7050")
    reader.until("nyala cluster status kudu://$M")
    choose_server(reader, "127.0.0.1")
    (reader.environment["TABLET"],) = (path.name for path in Path("a/db/tablets").iterdir() if path.name.strip("0"))
    reader.stop(signal.SIGKILL, keep=1)


def read_the_survivor(reader: Reader) -> None:
    reader.until(sql("select sum(k) from t", DEMO) + " --format csv | grep -x 3")


def stop_the_survivor(reader: Reader) -> None:
    reader.stop()
    Path("db").symlink_to("a/db")


def two_masters(reader: Reader) -> None:
    reader.environment["NO_PROBES"] = shlex.join(REAL_KUDU_FLAGS)
    for host in "ab":
        where = f"--fs_wal_dir={host} --rpc_bind_addresses={host}:7051 --webserver_enabled=false"
        reader.start(f"kudu-master {where} --master_addresses=a:7051,b:7051", ready=None)
    reader.until("kudu table list a:7051,b:7051")


def real_kudu_with_orders(reader: Reader) -> None:
    reader.stop()
    reader.run("rm -r db")
    for role, flags in (
        ("master", "--rpc_bind_addresses=127.0.0.1:7051 --default_num_replicas=1"),
        ("tserver", "--rpc_bind_addresses=127.0.0.1:7050 --tserver_master_addrs=127.0.0.1:7051"),
    ):
        program = f"SASL_PATH=$KUDU_HOME/lib/sasl2 $KUDU_HOME/bin/kudu-{role}"
        reader.start(f"{program} --fs_wal_dir=$HERE/real-{role} {flags} {shlex.join(REAL_KUDU_FLAGS)}", ready=None)
    reader.until(sql("create table orders (id int primary key)", DEMO))
    reader.run(sql("insert into orders from range(100)", DEMO))


def start_kdc(reader: Reader) -> Kdc:
    kdc = Kdc(Path("kdc").absolute())
    reader.environment |= kdc.environment
    return kdc


def serve_with_kerberos(reader: Reader) -> None:
    reader.stop()
    kdc = start_kdc(reader)
    kdc.run("kadmin.local", "addprinc", "-pw", "secret", "alice")
    keytab = kdc.keytab("kudu/m1.example.com")
    reader.start(f"nyala serve db --keytab_file={keytab} --principal=kudu/m1.example.com")


def files_for_kerberos(reader: Reader) -> None:
    Path("kudu.keytab").symlink_to(start_kdc(reader).keytab("kudu/b", "HTTP/b"))
    reader.run("openssl req -x509 -newkey ed25519 -nodes -subj /CN=b -keyout web.key -out web.crt; mkdir ranger")
    reader.start("python3 -u -m http.server 6080 --bind 127.0.0.1 --directory ranger")  # A Ranger without services.
    properties = {"service.name": "kudu", "policy.rest.url": "http://127.0.0.1:6080"}
    Path("ranger/ranger-kudu-security.xml").write_text(
        "<configuration>"
        + "".join(
            f"<property><name>ranger.plugin.kudu.{name}</name><value>{value}</value></property>"
            for name, value in properties.items()
        )
        + "</configuration>"
    )


def serve_with_tokens(reader: Reader) -> None:
    reader.stop()
    issuer = Issuer(Path("issuer").absolute())
    Path("token.jwt").write_text(issuer.token("alice"))
    keytab = Path("kdc/kudu_m1.example.com.keytab")
    flags = f"--keytab_file={keytab} --principal=kudu/m1.example.com --rpc_authentication=required"
    reader.start(f"nyala serve db {flags} {shlex.join(issuer.flags)}")
    reader.until("curl --fail --output cluster.pem http://127.0.0.1:8051/ipki-ca-cert")


def run_java_window(reader: Reader) -> None:
    program = Path(__file__).with_name("Window.java").read_text()
    Path("Window.java").write_text(program.replace("// The example", Path("window.txt").read_text()))
    reader.start("nyala serve db")
    note_the_position(reader)
    printed = reader.run('java -XX:TieredStopAtLevel=1 -cp "$KUDU_HOME/../client/*" Window.java $NOW')
    assert re.findall(r"change of item (\d+)", printed) == ["2"], printed
    assert "audit" in reader.run(sql("show consumers on prices"))
    reader.run(sql("drop consumer audit on prices"))


def join_with_the_defaults(reader: Reader) -> None:
    reader.start("nyala serve first")
    options = reader.run('. ./defaults; echo "$NYALA_OPTIONS"').strip()
    reader.start(f"nyala serve second {options.replace('10.0.0.', '127.0.0.')}")
    reader.until(f"nyala cluster status {DEMO} | grep 127.0.0.2")
