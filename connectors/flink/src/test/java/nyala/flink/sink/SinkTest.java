package nyala.flink.sink;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.UnaryOperator;
import nyala.flink.client.TableAddress;
import nyala.flink.client.Timestamps;
import nyala.flink.testing.Flink;
import nyala.flink.testing.Inbox;
import nyala.flink.testing.Job;
import nyala.flink.testing.Nyala;
import nyala.flink.testing.Shared;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;
import org.junit.jupiter.api.Test;

/** The sink that writes records as they come. */
public class SinkTest {
    private static final Nyala NYALA = Nyala.shared();
    private static final String PAIRS = "(id INT PRIMARY KEY, v STRING)";

    public static class Sighting {
        public int id;
        public long firstSeen;
        public long lastSeen;
        public String note;
        public String spare = "has no column";
    }

    /** Tests hand whole writes to the sink through this, by number. */
    private static final class Writes {
        final Shared<List<Write>> writes = new Shared<>(new CopyOnWriteArrayList<>());
        final Inbox<Integer> numbers = new Inbox<>();

        Job start(TableAddress table, UnaryOperator<TableSink.Builder<Integer>> settings) throws Exception {
            StreamExecutionEnvironment environment = Flink.environment(1);
            Shared<List<Write>> all = writes;
            TableSink.Builder<Integer> sink = TableSink.builder(table, number -> all.get().get(number));
            numbers.stream(environment, Types.INT).sinkTo(settings.apply(sink).build());
            return Job.start(environment);
        }

        void add(Write... more) {
            for (Write write : more) {
                writes.get().add(write);
                numbers.add(writes.get().size() - 1);
            }
        }
    }

    private final Writes writes = new Writes();

    private static Map<String, Object> pair(int id, String value) {
        return Map.of("id", id, "v", value);
    }

    private static Sighting sighting(int id, long at, String note) {
        Sighting sighting = new Sighting();
        sighting.id = id;
        sighting.firstSeen = at;
        sighting.lastSeen = at;
        sighting.note = note;
        return sighting;
    }

    @Test
    void eachRecordChoosesItsOperationAndIsCounted() throws Exception {
        try (Job job =
                 writes.start(NYALA.create("operations", PAIRS), sink -> sink.flushInterval(Duration.ofDays(1)))) {
            writes.add(Write.insert(pair(1, "a")), Write.insert(pair(2, "b")), Write.insert(pair(1, "present")),
                       Write.upsert(pair(3, "c")), Write.update(pair(2, "B")), Write.update(pair(9, "missing")));
            writes.numbers.checkpoint(job);
            assertThat(NYALA.rows("operations")).containsExactly("1,a", "2,B", "3,c");
            long firstBytes = job.metric("nyala.bytesWritten");

            writes.add(Write.delete(pair(1, "ignored")), Write.upsert(pair(3, "C")));
            writes.numbers.checkpoint(job);
            assertThat(NYALA.rows("operations")).containsExactly("2,B", "3,C");
            List<String> names = List.of("inserts", "upserts", "updates", "deletes", "writeOperations", "writeRpcs",
                                         "operationErrors", "rpcErrors");
            assertThat(names.stream().map(name -> job.metric("nyala." + name)))
                .containsExactly(2L, 2L, 1L, 1L, 6L, 2L, 2L, 0L);
            assertThat(names.stream().map(name -> job.metric("nyala.lastInterval." + name)))
                .containsExactly(0L, 1L, 0L, 1L, 2L, 1L, 0L, 0L);
            assertThat(job.metric("lastInterval.bytesWritten"))
                .isPositive()
                .isEqualTo(job.metric("nyala.bytesWritten") - firstBytes);
        }
    }

    @Test
    void aRecordLeavesColumnsAlone() throws Exception {
        TableAddress table =
            NYALA.create("seen", "(id INT PRIMARY KEY, firstseen BIGINT, lastseen BIGINT, note STRING)");
        try (Job job = writes.start(table, sink -> sink)) {
            writes.add(Write.upsert(sighting(1, 10, "new")), Write.upsert(sighting(1, 20, null)).leaving("firstSeen"));
            writes.numbers.checkpoint(job);
            assertThat(NYALA.rows("seen")).containsExactly("1,10,20,null");
        }
    }

    @Test
    void fieldsFindTheirColumnsInTheLiveSchemaAndOverridesWin() throws Exception {
        TableAddress table = NYALA.create("mapped", "(id BIGINT PRIMARY KEY, note STRING, tier INT DEFAULT 7)");
        try (Job job = writes.start(table, sink -> sink.fieldsByColumn(Map.of("note", "spare")))) {
            writes.add(Write.upsert(sighting(1, 10, "loses")));
            writes.numbers.checkpoint(job);
            NYALA.sql("ALTER TABLE mapped ADD COLUMN lastSeen INT");
            writes.add(Write.upsert(sighting(2, 20, "loses")));
            writes.numbers.checkpoint(job);
            assertThat(NYALA.rows("mapped")).containsExactly("1,has no column,7,null", "2,has no column,7,20");
        }
    }

    @Test
    void goesOnWhenColumnsAreDroppedAndRangesAdded() throws Exception {
        TableAddress table = NYALA.create("altered", PAIRS + " PARTITION BY RANGE (id) (PARTITION VALUES < 10)");
        try (Job job = writes.start(table, sink -> sink)) {
            writes.add(Write.insert(pair(1, "a")));
            writes.numbers.checkpoint(job);
            NYALA.sql("ALTER TABLE altered ADD RANGE PARTITION 10 <= VALUES < 20");
            writes.add(Write.insert(pair(2, "b")), Write.insert(pair(11, "c")));
            writes.numbers.checkpoint(job);
            NYALA.sql("ALTER TABLE altered DROP COLUMN v");
            writes.add(Write.insert(pair(3, "d")));
            writes.numbers.checkpoint(job);
            assertThat(NYALA.rows("altered")).containsExactly("1", "11", "2", "3");

            writes.add(Write.update(pair(25, "in no range")));
            assertThat(job.failure()).contains("table 'altered': the UPDATE of {id=25} failed");
        }
    }

    @Test
    void aRecordCarriesATimestampAndAConsistencyMode() throws Exception {
        try (Nyala own = new Nyala(1, "--clock_error_bound_usec=" + Nyala.CLOCK_ERROR.toNanos() / 1000);
             Job job = writes.start(own.create("timed", PAIRS), sink -> sink)) {
            writes.add(Write.upsert(pair(1, "waits")).with(Write.Consistency.COMMIT_WAIT));
            writes.numbers.checkpoint(job);
            Instant acknowledged = Instant.now();
            long ahead = Timestamps.of(Instant.now().plusSeconds(8));
            writes.add(Write.upsert(pair(2, "later")).after(ahead));
            writes.numbers.checkpoint(job);

            List<Long> stamps =
                own.sql("SELECT _ts FROM \"timed$changes\" ORDER BY id").stream().map(Long::valueOf).toList();
            assertThat(Timestamps.toInstant(stamps.get(0)).plus(Nyala.CLOCK_ERROR.multipliedBy(2)))
                .isBefore(acknowledged);
            assertThat(stamps.get(1)).isGreaterThan(ahead);
        }
    }

    @Test
    void oneStreamFeedsTwoTablesWithoutWaitingForACheckpoint() throws Exception {
        TableAddress payments = NYALA.create("payments", "(payment INT PRIMARY KEY, amount DECIMAL(9,2))");
        TableAddress devices = NYALA.create("devices", "(device STRING PRIMARY KEY, payment INT)");
        StreamExecutionEnvironment environment = Flink.environment(1);
        Inbox<String> events = new Inbox<>();
        DataStream<String> json = events.stream(environment, Types.STRING);
        WriteMapper<String> parse = text -> Write.upsert(new ObjectMapper().readValue(text, Map.class));
        json.sinkTo(TableSink.builder(payments, parse).build());
        json.sinkTo(TableSink.builder(devices, parse).build());
        try (Job job = Job.start(environment)) {
            events.add("{\"payment\": 1, \"amount\": 9.99, \"device\": \"till\"}");
            events.add("{\"payment\": 2, \"amount\": 20, \"device\": \"till\"}");
            job.await(() -> assertThat(NYALA.rows("payments")).containsExactly("1,9.99", "2,20.00"));
            job.await(() -> assertThat(NYALA.rows("devices")).containsExactly("till,2"));
            assertThat(job.checkpoints().getCounts().getTotalNumberOfCheckpoints()).isZero();
        }
    }

    @Test
    void upsertsByDefaultAndHeedsARowsKind() throws Exception {
        StreamExecutionEnvironment environment = Flink.environment(1);
        List<Row> rows = List.of(Row.of(1, "a"), Row.of(1, "b"), Row.of(2, "c"), Row.ofKind(RowKind.DELETE, 2, "c"),
                                 Row.ofKind(RowKind.UPDATE_BEFORE, 1, "stale"));
        environment.fromData(rows, Types.ROW_NAMED(new String[] {"id", "v"}, Types.INT, Types.STRING))
            .sinkTo(TableSink.<Row>builder(NYALA.create("kinds", PAIRS)).batchRows(2).build());
        environment.execute();
        assertThat(NYALA.rows("kinds")).containsExactly("1,b");
    }

    @Test
    void aConflictFailsTheJobIfAskedTo() throws Exception {
        try (Job job = writes.start(NYALA.create("strict", PAIRS), sink -> sink.failOnConflict(true))) {
            writes.add(Write.insert(pair(1, "a")), Write.insert(pair(1, "b")));
            assertThat(job.failure()).contains("table 'strict': the INSERT of {id=1} failed: Already present");
        }
    }

    @Test
    void aValueThatDoesNotFitIsNamed() throws Exception {
        try (Job job = writes.start(NYALA.create("narrow", "(id INT PRIMARY KEY, v VARCHAR(3))"), sink -> sink)) {
            writes.add(Write.insert(pair(1, "abcd")));
            assertThat(job.failure()).contains("table 'narrow': column 'v': the String abcd does not fit VARCHAR(3)");
        }
    }
}
