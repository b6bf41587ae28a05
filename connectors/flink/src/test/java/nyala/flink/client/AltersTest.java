package nyala.flink.client;

import static nyala.flink.testing.Waiting.await;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import nyala.flink.changes.Change;
import nyala.flink.changes.ChangeSource;
import nyala.flink.lookup.TableLookup;
import nyala.flink.query.QuerySource;
import nyala.flink.row.NamedRow;
import nyala.flink.sink.TableSink;
import nyala.flink.sink.Write;
import nyala.flink.testing.Flink;
import nyala.flink.testing.Inbox;
import nyala.flink.testing.Job;
import nyala.flink.testing.Node;
import nyala.flink.testing.Nyala;
import nyala.flink.testing.Outbox;
import nyala.flink.testing.Replay;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.kudu.client.AlterTableOptions;
import org.apache.kudu.client.KuduClient;
import org.junit.jupiter.api.Test;

public class AltersTest {
    private static final String THREE_TABLETS =
        "(id INT PRIMARY KEY, v BIGINT, spare INT) PARTITION BY RANGE (id) (PARTITION VALUES < 10, "
        + "PARTITION 10 <= VALUES < 20, PARTITION 20 <= VALUES) TBLPROPERTIES ('kudu.num_tablet_replicas' = '1')";

    public static class Pair {
        public int id;
        public long v;
    }

    private final Inbox<Integer> keys = new Inbox<>();
    private final Inbox<String> queries = new Inbox<>();
    private final Outbox<Change> changes = new Outbox<>();
    private final Outbox<Pair> found = new Outbox<>();

    private Job start(TableAddress table) throws Exception {
        StreamExecutionEnvironment environment = Flink.environment(3); // Each tablet has a reader to itself.
        changes.collect(environment.fromSource(ChangeSource.builder(table).build(), WatermarkStrategy.noWatermarks(),
                                               "changes"));
        QuerySource<Pair> source = QuerySource.builder(table, Types.POJO(Pair.class)).build();
        found.collect(source.read(queries.stream(environment, Types.STRING)).rows()).uid("found");
        TableSink<Integer> sink =
            TableSink.<Integer>builder(table, id -> Write.upsert(Map.of("id", id, "v", 0))).build();
        keys.stream(environment, Types.INT).uid("keys").sinkTo(sink);
        return Job.start(environment);
    }

    /** A server that is down keeps the alter from ending, while the first tablet already refuses the old columns. */
    @Test
    void sourcesSinksAndLookupsWaitForAnAlterThatHasReachedOnlySomeTablets() throws Exception {
        try (Nyala nyala = new Nyala(3)) {
            TableAddress table = nyala.create("t", THREE_TABLETS + "; INSERT INTO t VALUES (1, 1, 1), (11, 1, 1)");
            Node absent = nyala.leaderOf("t", nyala.leaderOf("t", 1) == nyala.leaderOf("t", 0) ? 2 : 1);
            try (Job job = start(table); TableLookup lookup = new TableLookup(table)) {
                job.await(() -> assertThat(changes.records()).hasSize(2));
                absent.kill();
                beginDropOfSpare(nyala.client());
                keys.add(2);
                queries.add("SELECT * WHERE id = 1");
                FutureTask<List<NamedRow>> row = new FutureTask<>(() -> lookup.find(Map.of("id", 1)));
                new Thread(row, "lookup").start();
                Thread.sleep(2000); // Time for each of them to be refused.
                absent.start();

                assertThat(row.get()).hasToString("[{id=1, v=1}]");
                job.await(() -> assertThat(Replay.of(changes.records())).containsExactly("1,1", "11,1", "2,0"));
                job.await(() -> assertThat(found.records()).map(pair -> pair.id).containsExactly(1));
            }
        }
    }

    /** Each of them has a client that remembers the dropped tablet. */
    @Test
    void sourcesSinksAndLookupsFindARangeThatHasBeenReplaced() throws Exception {
        Nyala nyala = Nyala.shared();
        TableAddress table = nyala.create("renewed", THREE_TABLETS);
        try (Job job = start(table); TableLookup lookup = new TableLookup(table)) {
            for (int id = 10; id < 13; id++) {
                int count = id - 9;
                keys.add(id);
                job.await(() -> assertThat(changes.records()).hasSize(count));
                assertThat(lookup.find(Map.of("id", id))).hasSize(1);
                queries.add("SELECT * WHERE id >= 10");
                job.await(() -> assertThat(found.records()).hasSize(count));
                nyala.sql("ALTER TABLE renewed DROP RANGE PARTITION 10 <= VALUES < 20; "
                          + "ALTER TABLE renewed ADD RANGE PARTITION 10 <= VALUES < 20");
            }
            assertThat(found.records()).map(pair -> pair.id).containsExactlyInAnyOrder(10, 11, 12);
        }
    }

    private static void beginDropOfSpare(KuduClient client) throws Exception {
        client.alterTable("t", new AlterTableOptions().dropColumn("spare").setWait(false));
        await(() -> assertThat(catchThrowable(() -> client.newScannerBuilder(client.openTable("t")).build().nextRows()))
                        .hasMessageContaining("spare"));
    }
}
