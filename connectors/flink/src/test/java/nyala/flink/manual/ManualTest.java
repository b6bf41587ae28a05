package nyala.flink.manual;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import nyala.flink.changes.Change;
import nyala.flink.sink.TableSink;
import nyala.flink.testing.Flink;
import nyala.flink.testing.Inbox;
import nyala.flink.testing.Job;
import nyala.flink.testing.Nyala;
import nyala.flink.testing.Outbox;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.api.internal.TableEnvironmentInternal;
import org.apache.flink.table.operations.command.SetOperation;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Runs the examples of docs/flink.md, each against a fresh server with the tables that the page makes. */
public class ManualTest {
    public static class Event {
        public int id;
        public long first_seen;
        public long time;
    }

    public static class Item {
        public int id;
        public String name;
    }

    private final StreamExecutionEnvironment environment = Flink.environment(1);
    private Nyala nyala;

    @BeforeEach
    void serve() throws Exception {
        nyala = new Nyala(1);
        nyala.sql(Page.only("(?m)^nyala sql db \"([^\"]*)\""));
        nyala.sql("INSERT INTO orders VALUES (1, 'north', 10), (2, 'north', 5), (3, 'south', 1)");
    }

    @AfterEach
    void stop() throws Exception {
        nyala.close();
    }

    private String forOurServer(String example) {
        assertThat(example).contains("127.0.0.1:7051");
        return example.replace("127.0.0.1:7051", nyala.masters());
    }

    private static Event event(int id, long time) {
        Event event = new Event();
        event.id = id;
        event.first_seen = time;
        event.time = time;
        return event;
    }

    /** CliFrontend is the program that Flink's script `flink` starts. */
    @Test
    void flinkRunStartsTheMirror() throws Exception {
        Path home = Files.createTempDirectory(Nyala.WORK, "flink-");
        Files.createDirectory(home.resolve("lib"));
        URI cluster = Flink.restAddress();
        Files.writeString(home.resolve("config.yaml"),
                          "execution.target: remote\njobmanager.rpc.address: localhost\nrest.address: " +
                              cluster.getHost() + "\nrest.port: " + cluster.getPort() + "\n");
        String flink =
            "flink() { java -Dnyala.work=\"$FLINK_HOME\" -XX:TieredStopAtLevel=1 --add-opens=java.base/java.util=ALL-UNNAMED "
            + "--add-opens=java.base/java.lang=ALL-UNNAMED org.apache.flink.client.cli.CliFrontend \"$@\"; }";
        String script = String.join("\n", flink, Page.command("cp "), forOurServer(Page.command("flink run")));
        ProcessBuilder shell = new ProcessBuilder("bash", "-euc", script).directory(Page.ROOT.toFile());
        shell.environment().putAll(
            Map.of("FLINK_HOME", "" + home, "FLINK_CONF_DIR", "" + home, "CLASSPATH", Page.CLASS_PATH));
        Process process = shell.redirectErrorStream(true).start();
        String printed = new String(process.getInputStream().readAllBytes());
        assertThat(process.waitFor()).as("%s", printed).isZero();
        assertThat(home.resolve("lib/nyala-flink.jar")).isNotEmptyFile();
        try (Job job = Job.named("Mirror orders into backup")) {
            job.await(() -> assertThat(nyala.rows("backup")).containsExactly("1,north,10", "2,north,5", "3,south,1"));
        }
    }

    @Test
    void sqlKeepsTheTotals() throws Exception {
        nyala.create("totals", "(shop STRING PRIMARY KEY, total BIGINT)");
        StreamTableEnvironment tables = StreamTableEnvironment.create(environment);
        var parser = ((TableEnvironmentInternal)tables).getParser();
        TableResult last = null;
        for (String statement : forOurServer(Page.block("SET ")).split(";\n")) {
            // Flink leaves SET to its SQL client, which does this.
            if (parser.parse(statement).get(0) instanceof SetOperation set)
                tables.getConfig().set(set.getKey().orElseThrow(), set.getValue().orElseThrow());
            else last = tables.executeSql(statement);
        }
        try (Job job = Job.of(last)) {
            job.await(() -> assertThat(nyala.rows("totals")).containsExactly("north,15", "south,1"));
            nyala.sql("UPDATE orders SET shop = 'west' WHERE id = 2; DELETE FROM orders WHERE id = 3");
            job.await(() -> assertThat(nyala.rows("totals")).containsExactly("north,10", "west,5"));
            assertThat(nyala.hold("orders", "totals")).isPositive();
            // Without the SET, the next would come in a day.
            job.await(() -> assertThat(job.completedCheckpoints()).isGreaterThan(1));
        }
    }

    @Test
    void theChangelogSourceGivesASnapshotAndThenChanges() throws Exception {
        DataStream<Change> changes =
            Page.call("StreamExecutionEnvironment env, String masters", Page.block("ChangeSource<") + "return changes;",
                      environment, nyala.masters());
        Outbox<String> outbox = new Outbox<>();
        outbox.collect(changes.map(change -> change.kind() + " " + change.row().get("id")));
        try (Job job = Job.start(environment)) {
            job.await(() -> assertThat(outbox.records()).containsExactly("SNAPSHOT 1", "SNAPSHOT 2", "SNAPSHOT 3"));
            nyala.sql("DELETE FROM orders WHERE id = 2");
            job.await(() -> assertThat(outbox.records()).hasSize(4).endsWith("DELETE 2"));
            assertThat(nyala.hold("orders", "audit")).isPositive();
        }
    }

    @Test
    void theSinkLeavesOneColumnAndRenamesAnother() throws Exception {
        nyala.create("devices", "(id INT PRIMARY KEY, first_seen BIGINT, last_seen BIGINT);"
                                    + "INSERT INTO devices VALUES (1, 10, 10)");
        Page.call("DataStream<Event> events, String masters", Page.block("events.") + "return null;",
                  environment.fromData(event(1, 20), event(2, 30)), nyala.masters());
        environment.execute();
        assertThat(nyala.rows("devices")).containsExactly("1,10,20", "2,null,30");
    }

    /** ExactlyOnceTest has the failures after which a reconciler is asked. */
    @Test
    void theExactlyOnceSinkWritesAtACheckpoint() throws Exception {
        TableSink<Event> sink =
            Page.call("TableSink.Builder<Event> builder", "return " + Page.block("builder.") + ".build();",
                      TableSink.builder(nyala.create("events", "(id INT PRIMARY KEY, first_seen BIGINT)")));
        Inbox<Event> events = new Inbox<>();
        events.stream(environment, Types.POJO(Event.class)).sinkTo(sink);
        try (Job job = Job.start(environment)) {
            events.addAll(List.of(event(1, 20), event(2, 30)));
            events.checkpoint(job);
            job.await(() -> assertThat(nyala.rows("events")).containsExactly("1,20", "2,30"));
            assertThat(nyala.rows(TableSink.DEFAULT_PROGRESS_TABLE)).isNotEmpty();
        }
    }

    @Test
    void theQuerySourceGivesItems() throws Exception {
        nyala.create("items", "(id INT PRIMARY KEY, name STRING); INSERT INTO items VALUES (1, 'rice'), (2, 'salt')");
        DataStream<Item> items = Page.call("DataStream<String> queries, String masters",
                                           Page.block("QuerySource<") + "return results.rows();",
                                           environment.fromData("SELECT * WHERE id > 1"), nyala.masters());
        assertThat(items.executeAndCollect(10)).map(item -> item.id + " " + item.name).containsExactly("2 salt");
    }
}
