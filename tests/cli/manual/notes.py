"""What each page's examples take for granted. Without a note, a block of sh, sql or python runs as it is, in the page's
order; SQL goes to the directory `db`, or to $TARGET."""

import settings
from blocks import Note
from reader import Reader
from settings import sql

GRAMMAR = "a grammar, not a statement"
DEVELOPER = "runs other tests, or needs their programs"
BUILD_TEST = "tests/cli/manual/test_checkout.py"
FLINK_TEST = "connectors/flink/src/test/java/nyala/flink/manual/ManualTest.java"
SPARK_TEST = "tests/spark/SparkChecks.java"
FLIGHTS = "printf 'id,origin\\n1,JFK\\n2,LGA\\n' >flights.csv"
FREQUENCIES = """printf 'id,type,mhz\\n70518,CTAF,122.9\\n2,GND,121.7\\n' >frequencies-2021.csv
                 printf 'id,type,mhz\\n70518,CTAF,122.8\\n3,APP,119.1\\n' >frequencies-2026.csv"""
PRICES = sql("create table prices (item int primary key, name string, price int)")
CHECKOUT = 'ln -s "$ROOT/examples" "$ROOT/monitoring" .'
DISKS = {"/var/lib/nyala": "$HERE/metadata", "/ssd": "$HERE/ssd", "/hdd": "$HERE/hdd"}
SERVER_ID = {" ID": " $ID"}

NOTES = {
    "README.md": [
        Note("make demo", slow=True, replace={"make demo": "$ROOT/scripts/demo $BIN/nyala"}),
        Note("make install", run_by=BUILD_TEST),
        Note("sudo apt-get", not_run="changes the system"),
        Note("python3 -m venv", not_run="needs a package index; the stage `wheel` installs with pip"),
        Note("make test", not_run="runs this test"),
        Note("nyala import db freq frequencies-2021", before=FREQUENCIES, after=settings.note_the_time),
        Note('nyala sql db "select count(*) from freq for', replace={"<that timestamp>": "$THEN"}),
        Note("cc ", before=settings.install_library),
    ],
    "docs/benchmarks.md": [
        Note("make bench", run_by=BUILD_TEST),
        Note("python3 bench/run.py queries", run_by=BUILD_TEST),
        Note("python3 bench/run.py python-", run_by=BUILD_TEST),
        Note("python3 bench/run.py --work", run_by=BUILD_TEST),
        Note("python3 bench/run.py", not_run="a benchmark; test_checkout.py only has run.py parse its arguments"),
        Note("python3 bench/plot.py", not_run="needs the results of a benchmark, and rewrites the manual's plots"),
    ],
    "docs/c.md": [Note("cc ", before=settings.install_library)],
    "docs/changes.md": [
        Note("KuduTable feed", slow=True, file="window.txt", after=settings.run_java_window),
        Note("ALTER TABLE prices$changes", before=settings.note_the_position, replace={"7364181734400000000": "$NOW"}),
    ],
    "docs/cluster.md": [
        Note("a$ nyala serve", before=settings.directory_in_use),
        Note("nyala sql kudu://a:7051", after=settings.add_fourth_node),
        Note("kudu tserver state", slow=True, replace=SERVER_ID),
        Note("kudu tserver quiesce", slow=True),
        Note("nyala cluster status kudu://$M", slow=True),
        Note("nyala cluster decommission", slow=True, replace=SERVER_ID, after=settings.stop_fourth_node),
        Note("nyala cluster forget", slow=True, replace=SERVER_ID),
        Note(
            "kudu remote_replica unsafe_change_config HOST:7050",
            slow=True,
            before=settings.lose_the_majority,
            replace={"TABLET": "$TABLET", **SERVER_ID},
        ),
        Note("kudu remote_replica", slow=True, replace=SERVER_ID, after=settings.read_the_survivor),
        Note("nyala local_replica", slow=True, before=settings.stop_the_survivor, replace=SERVER_ID),
    ],
    "docs/commands.md": [
        Note("nyala import kudu://localhost", before=lambda reader: settings.serve(reader, FLIGHTS)),
        Note("kinit alice", before=settings.serve_with_kerberos, typed="secret\n"),
        Note("nyala export kudu://m1", before=settings.serve_with_tokens),
        Note('nyala sql db "select * from users', before=settings.users_and_script),
        Note('nyala sql db "select count(*)', before=settings.note_the_time, replace={"2026-01-31T12:30:00Z": "$THEN"}),
        Note("nyala cluster decommission", after=settings.stop_third_demo_node),
    ],
    "docs/development.md": [
        *(Note(start, not_run=DEVELOPER) for start in ("ONLY=", "scripts/", "build/fuzz", "export ", "NYALA_SEEDS")),
        Note("echo ", replace={"/tmp": "$HERE"}),
        Note(
            "NYALA_FAULTS=",
            replace={"/tmp": "$HERE", "build/bin": "$BIN", "build/tests": "$BIN/../tests"},
        ),
    ],
    "docs/diagnosis.md": [
        Note("nyala doctor", slow=True, before=settings.demo_with_orders),
        Note("nyala trace", slow=True),
        Note("curl", slow=True),
        Note(
            "warning, dead-server",
            slow=True,
            before=settings.stop_third_demo_node,
            printed_by="nyala doctor kudu://127.0.0.1:7051",
        ),
        Note("slow call", not_run="a log line whose times vary; test_tracing.py matches its form"),
        Note("The slowest of", not_run="the times and the order of the servers differ in each run"),
    ],
    "docs/disks.md": [
        Note("kudu-tserver", before="mkdir {ssd,hdd}{1,2,3}", replace=DISKS, after=Reader.stop),
        Note("nyala serve", replace=DISKS, after=Reader.stop),
        Note("segment db/", not_run="a shortened message"),
        Note("nyala fs", replace=DISKS),
    ],
    "docs/flink.md": [
        Note("make flink", run_by="scripts/flink"),
        *(
            Note(start, run_by=FLINK_TEST)
            for start in ("cp ", "flink run", "SET ", "ChangeSource<", "events.", "builder.", "QuerySource<")
        ),
        Note("SELECT * |", not_run=GRAMMAR),
    ],
    "docs/following.md": [
        Note("nyala changes db", before=settings.flight_that_changes, replace={"2026-01-31T12:00:00Z": "$THEN"}),
        Note("nyala changes kudu", before="nyala serve db"),
        Note('{"op"', printed_by="nyala changes db flights --from $THEN", varies=[r"\d{19}"]),
    ],
    "docs/formats/ranger.md": [Note('{"nyalaChecksum"', not_run="a file's layout, with a made-up checksum")],
    "docs/formats/segment.md": [Note("for each stream", not_run="a file's layout")],
    "docs/import.md": [
        Note("nyala import db freq frequencies-2021", before=FREQUENCIES),
        Note(
            "nyala import db prices",
            before=sql("drop table if exists prices; create table prices (item int primary key, qty int)")
            + "; printf 'item,qty\\n1,10.5\\n' >march.csv",
        ),
        Note(
            "error: stock.csv",
            before="{ echo item,qty; seq -f %g,1 50000; echo 0,2.6; } >stock.csv; "
            + sql("create table stock (item int primary key, qty int)"),
            printed_by="nyala import db stock stock.csv",
        ),
    ],
    "docs/install.md": [Note("NYALA_OPTIONS", slow=True, file="defaults", after=settings.join_with_the_defaults)],
    "docs/kudu.md": [
        Note(
            "kudu master add",
            slow=True,
            before=settings.two_masters,
            replace={
                "/usr/local/lib/nyala": "$BIN",
                "/data": "$HERE",
                "--fs_wal_dir": "$NO_PROBES --fs_wal_dir",
            },
        )
    ],
    "docs/monitoring.md": [
        Note("prometheus", slow=True, before=CHECKOUT),
        Note("curl '127.0.0.1:8051/api/history", before=sql("create table t (k int primary key)", "kudu://127.0.0.1")),
    ],
    "docs/operations.md": [Note("ALTER TABLE prices", before=PRICES)],
    "docs/postgres.md": [Note("nyala credentials create", before=Reader.stop)],
    "docs/ranger.md": [
        Note('{"policies": [\n  {"id": 1, "name": "analysts', file="policies.json"),
        Note('{"rangerRoles"', file="roles.json"),
        Note('{"policies": [\n  {"id": 1, "name": "own region', file="masks.json"),
    ],
    "docs/security.md": [
        Note("nyala serve", replace={"0.0.0.0": "127.0.0.1"}),
        Note(
            "kudu-master",
            before=settings.files_for_kerberos,
            replace={
                "...": "--fs_wal_dir=master --rpc_bind_addresses=b:7051 --webserver_interface=b --principal=kudu/b",
                "/etc/ranger/kudu": "ranger",
            },
        ),
        Note("curl", replace={"HOST": "127.0.0.1"}),
        Note("<dispatch>", not_run="a part of Knox's configuration; the stage `browser` runs Knox with a copy of it"),
    ],
    "docs/server.md": [
        Note("build/bin/kudu-master", before=Reader.stop, replace={"build/bin": "$BIN"}),
        Note("build/bin/kudu-tserver", replace={"build/bin": "$BIN"}),
        Note("nyala serve db --master-port", slow=True, before=settings.real_kudu_with_orders),
        Note("kudu table copy", slow=True),
        Note("kudu cluster ksck", slow=True),
    ],
    "docs/spark.md": [
        Note("spark-shell", not_run="downloads a package; the stage `spark` starts the shell with it from Maven"),
        Note("val prices", run_by=SPARK_TEST),
        Note("scripts/spark", run_by=SPARK_TEST),
    ],
    "docs/sql.md": [
        *(Note(start, not_run=GRAMMAR) for start in ("CREATE TABLE [IF", "ALTER TABLE t RENAME", "[WITH ...]")),
        Note(
            "ALTER TABLE prices ALTER",
            before=sql("alter table prices add columns (qty int default 1, note string default 'none')"),
        ),
        Note("UPDATE p SET", before=sql("create table news primary key (shop, item) as from prices")),
        Note(
            "Inserted 2 rows",
            printed_by=sql("create table ids (id int primary key); insert into ids values (1), (2), (1)"),
        ),
        Note("CREATE TABLE t (k INT", before=settings.use_demo_cluster),
    ],
    "docs/transactions.md": [Note("BEGIN | START", not_run=GRAMMAR)],
    "docs/undo.md": [
        Note(
            "nyala tag create",
            before=f"{PRICES}; " + sql("insert into prices values (1, 'rice', 10), (2, 'milk', null), (3, 'salt', 1)"),
        ),
        Note("CREATE [OR REPLACE] TAG", not_run=GRAMMAR),
        Note(
            "~ item=1",
            before=sql(
                "create tag old; upsert into prices values (9, 'tea', 4), (1, 'rice', 11); delete prices where item = 2"
            ),
            printed_by="nyala diff db prices old",
        ),
        Note("DROP TABLE [IF", not_run=GRAMMAR),
    ],
    "docs/web.md": [Note("curl", before="nyala serve db")],
}
