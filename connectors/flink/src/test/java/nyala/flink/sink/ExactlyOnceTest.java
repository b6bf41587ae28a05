package nyala.flink.sink;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import nyala.flink.client.TableAddress;
import nyala.flink.testing.Flink;
import nyala.flink.testing.Inbox;
import nyala.flink.testing.Job;
import nyala.flink.testing.Nyala;
import nyala.flink.testing.Outbox;
import nyala.flink.testing.Shared;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.kudu.client.KuduException;
import org.junit.jupiter.api.Test;

/** The target has an auto-incrementing key, so a write that is repeated shows as a second row. */
class ExactlyOnceTest {
    private static final Nyala NYALA = Nyala.shared();
    private static final String EVENTS = "(n INT, NON UNIQUE PRIMARY KEY (n)) PARTITION BY RANGE (n) ";

    private final Inbox<Integer> numbers = new Inbox<>();
    private final Shared<List<Integer>> asked = new Shared<>(new CopyOnWriteArrayList<>());

    private static List<Integer> range(int from, int until) {
        return IntStream.range(from, until).boxed().toList();
    }

    private static List<Integer> stored(String table) throws KuduException {
        return NYALA.rows(table).stream().map(row -> Integer.valueOf(row.split(",")[0])).sorted().toList();
    }

    private TableSink.Builder<Integer> sink(TableAddress table) {
        Shared<List<Integer>> seen = asked;
        return TableSink.<Integer>builder(table, n -> Write.insert(Map.of("n", n))).exactlyOnce((write, row) -> {
            seen.get().add(write.fields().get("n", Integer.class));
            return row.call().isEmpty();
        });
    }

    @Test
    void onlyTheIntervalInDoubtGoesThroughTheHook() throws Exception {
        TableAddress table = NYALA.create("doubt", EVENTS + "(PARTITION VALUES < 15)");
        StreamExecutionEnvironment environment = Flink.environment(1, Flink.restarting());
        numbers.stream(environment, Types.INT).sinkTo(sink(table).build());
        try (Job job = Job.start(environment)) {
            numbers.addAll(range(0, 10));
            numbers.checkpoint(job);
            job.await(() -> assertThat(stored("doubt")).isEqualTo(range(0, 10)));

            numbers.addAll(range(10, 20)); // Half of these have no range, so their interval fails half written.
            numbers.checkpoint(job);
            numbers.addAll(range(20, 30));
            job.await(() -> assertThat(asked.get()).contains(15));
            assertThat(stored("doubt")).isEqualTo(range(0, 15));

            NYALA.sql("ALTER TABLE doubt ADD RANGE PARTITION 15 <= VALUES");
            job.await(() -> {
                numbers.checkpoint(job);
                assertThat(stored("doubt")).isEqualTo(range(0, 30));
            });
            assertThat(new TreeSet<>(asked.get())).containsExactlyElementsOf(range(10, 20));
        }
    }

    @Test
    void aRestoreSkipsCompleteIntervalsAndDropsUncommittedOnes() throws Exception {
        TableAddress table = NYALA.create("complete", EVENTS + "(PARTITION VALUES < 1000)");
        StreamExecutionEnvironment environment = Flink.environment(1, Flink.restarting());
        Outbox<Integer> crasher = new Outbox<>();
        DataStream<Integer> stream = numbers.stream(environment, Types.INT);
        stream.sinkTo(sink(table).build());
        crasher.collect(stream);
        try (Job job = Job.start(environment)) {
            numbers.addAll(range(0, 10));
            numbers.checkpoint(job);
            String progress = "SELECT is_complete FROM flink_sink_progress WHERE target = 'complete'";
            job.await(() -> assertThat(NYALA.sql(progress)).containsExactly("true"));
            crasher.failAfter(8);
            numbers.addAll(range(10, 20));
            job.await(() -> assertThat(crasher.records()).isEqualTo(range(0, 20)));
            assertThat(crasher.attemptCount()).isEqualTo(2);
            assertThat(stored("complete")).isEqualTo(range(0, 10));

            numbers.checkpoint(job);
            job.await(() -> assertThat(stored("complete")).isEqualTo(range(0, 20)));
            assertThat(asked.get()).isEmpty();
        }
    }

    @Test
    void rescales() throws Exception {
        TableAddress table = NYALA.create("rescaled_sink", EVENTS + "(PARTITION VALUES < 1000)");
        String savepoint = null;
        int count = 0;
        for (int parallelism : new int[] {2, 3, 1}) {
            StreamExecutionEnvironment environment = Flink.environment(parallelism, Flink.restoring(savepoint));
            numbers.stream(environment, Types.INT).sinkTo(sink(table).build()).uid("sink");
            try (Job job = Job.start(environment)) {
                numbers.addAll(range(count, count + 100));
                numbers.checkpoint(job);
                numbers.addAll(range(count + 100, count + 200));
                savepoint = job.stop();
            }
            count += 200;
        }
        List<Integer> rows = stored("rescaled_sink");
        assertThat(rows).hasSizeGreaterThanOrEqualTo(500).isEqualTo(range(0, rows.size()));
    }

    @Test
    void anIntervalHasALimit() throws Exception {
        TableAddress table = NYALA.create("limited", EVENTS + "(PARTITION VALUES < 1000)");
        StreamExecutionEnvironment environment = Flink.environment(1);
        numbers.stream(environment, Types.INT).sinkTo(sink(table).intervalSizeMax(new MemorySize(100)).build());
        try (Job job = Job.start(environment)) {
            numbers.addAll(range(0, 100));
            assertThat(job.failure()).contains("exceed 100 bytes; take checkpoints more often");
        }
    }
}
