package nyala.flink.query;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import nyala.flink.client.TableAddress;
import nyala.flink.client.Timestamps;
import nyala.flink.row.RowMapper;
import nyala.flink.row.Values;
import nyala.flink.testing.Flink;
import nyala.flink.testing.Inbox;
import nyala.flink.testing.Job;
import nyala.flink.testing.Node;
import nyala.flink.testing.Nyala;
import nyala.flink.testing.Outbox;
import nyala.flink.testing.Shared;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.types.Either;
import org.apache.flink.types.Row;
import org.junit.jupiter.api.Test;

public class QuerySourceTest {
    private static final Nyala NYALA = Nyala.shared();
    private static final int ROW_COUNT = 3000;
    private static TableAddress items;

    public static class Item {
        public int id;
        public String label;
        public Double price;

        @Override
        public String toString() {
            return id + "," + label + "," + price;
        }
    }

    private final Inbox<String> queries = new Inbox<>();
    private final Outbox<Either<QueryControl, Item>> outbox = new Outbox<>();
    private final Outbox<QueryError> errors = new Outbox<>();

    /** Three tablets of a thousand rows each. */
    private static synchronized TableAddress items() throws Exception {
        if (items == null) items = createItems();
        return items;
    }

    private static TableAddress createItems() throws Exception {
        return NYALA.create("items", "(id INT PRIMARY KEY, \"from\" STRING, price DOUBLE, weight FLOAT, sold BOOLEAN) "
                                         +
                                         "PARTITION BY RANGE (id) (PARTITION VALUES < 1000, PARTITION 1000 <= VALUES < "
                                         + "2000, PARTITION 2000 <= VALUES); INSERT INTO items "
                                         + "SELECT i, 'n' || i, CASE WHEN i % 10 > 0 THEN i / 2 END, i / 2, i % 2 = 0 "
                                         + "FROM range(" + ROW_COUNT + ") r(i)");
    }

    private static QuerySource.Builder<Item> source(TableAddress table) {
        return QuerySource.builder(table, Types.POJO(Item.class));
    }

    private static List<Integer> range(int from, int until) {
        return IntStream.range(from, until).boxed().toList();
    }

    private Job start(StreamExecutionEnvironment environment, QuerySource.Builder<Item> source) throws Exception {
        QueryResults<QueryControl, Item> results = source.build().read(queries.stream(environment, Types.STRING));
        outbox.collect(results.records().uid("queries"));
        errors.collect(results.errors()).uid("errors");
        return Job.start(environment);
    }

    private List<String> lines() {
        return outbox.records()
            .stream()
            .map(one -> one.isLeft() ? one.left().kind + ":" + one.left().message : one.right().toString())
            .toList();
    }

    private List<Integer> ids() {
        return outbox.records().stream().filter(Either::isRight).map(one -> one.right().id).toList();
    }

    private void awaitEnds(Job job, int count) throws Exception {
        Predicate<Either<QueryControl, Item>> isEnd = one -> one.isLeft() && one.left().kind != QueryControl.Kind.START;
        job.await(() -> assertThat(outbox.records().stream().filter(isEnd).count()).isEqualTo(count));
    }

    @Test
    void eachQueryBecomesItsRowsBetweenControlRecords() throws Exception {
        try (Job job = start(Flink.environment(1), source(items()).consistentOrder(true))) {
            queries.add("SELECT id, 'from' AS label FROM items WHERE id IN [3, 2500] USING OPTIONS "
                        + "CONTROLTUPLE_MESSAGE = \"first\"");
            queries.add("SELECT * WHERE price > 1.5d AND weight <= 3f AND sold = true");
            queries.add("SELECT id WHERE price IS NULL AND 'from' >= \"n990\" AND id < 1000");
            queries.add("SELECT id WHERE price IS NOT NULL AND id = 10");
            awaitEnds(job, 4);
            assertThat(lines()).containsExactly("START:first", "3,n3,null", "2500,n2500,null", "END:first",
                                                "START:null", "4,null,2.0", "6,null,3.0", "END:null", "START:null",
                                                "990,null,null", "END:null", "START:null", "END:null");
            assertThat(outbox.records().get(0).left().query).startsWith("SELECT id, 'from' AS label");
        }
    }

    @Test
    void aBadQueryGoesToTheErrorOutputAndTheJobLives() throws Exception {
        long nextYear = Values.toMicros(Instant.now().plus(Duration.ofDays(365)));
        try (Job job = start(Flink.environment(1), source(items()))) {
            queries.addAll(List.of("DROP TABLE items", "SELECT missing", "SELECT * FROM other",
                                   "SELECT * WHERE id = 1.5", "SELECT 'from' AS id WHERE id = 1",
                                   "SELECT * USING OPTIONS READ_SNAPSHOT_TIME = " + nextYear,
                                   "SELECT id WHERE id = 7"));
            awaitEnds(job, 3);
            assertThat(lines()).containsExactly("START:null", "FAILED:null", "START:null", "FAILED:null", "START:null",
                                                "7,null,null", "END:null");
            assertThat(errors.records()).hasSize(6);
            assertThat(errors.records().toString())
                .contains("DROP TABLE items: at character 1: expected SELECT", "there is no column 'missing'",
                          "this source reads 'items', not 'other'",
                          "column 'id': the BigDecimal 1.5 does not fit Integer",
                          "field 'id': the String n1 does not fit Integer", "is in the future");
        }
    }

    @Test
    void travelsInTimeAndSeesNewRanges() throws Exception {
        TableAddress table =
            NYALA.create("travel", "(id INT PRIMARY KEY, label STRING) PARTITION BY RANGE (id) "
                                       + "(PARTITION VALUES < 10); INSERT INTO travel VALUES (1, 'old')");
        long then = Values.toMicros(Timestamps.toInstant(NYALA.now("travel"))) + 1;
        NYALA.sql("UPDATE travel SET label = 'new'");
        try (Job job = start(Flink.environment(1), source(table).consistentOrder(true))) {
            queries.add("SELECT * USING OPTIONS READ_SNAPSHOT_TIME = " + then);
            awaitEnds(job, 1);
            NYALA.sql("ALTER TABLE travel ADD RANGE PARTITION 10 <= VALUES; INSERT INTO travel VALUES (11, 'added')");
            queries.add("SELECT *");
            awaitEnds(job, 2);
            assertThat(lines()).containsExactly("START:null", "1,old,null", "END:null", "START:null", "1,new,null",
                                                "11,added,null", "END:null");
        }
    }

    @Test
    void aTemplateStepsOverAColumnWithControlRecordsOfTheJobsOwn() throws Exception {
        StreamExecutionEnvironment environment = Flink.environment(1);
        String template = "SELECT id WHERE id >= :lowerbound AND id < :upperbound";
        DataStream<String> steps = environment.fromSource(QuerySteps.source(template, 998, 1003, 2, 100),
                                                          WatermarkStrategy.noWatermarks(), "steps");
        QuerySource<Row> source =
            QuerySource.builder(items(), Types.ROW_NAMED(new String[] {"id"}, Types.LONG)).build();
        QueryResults<String, Row> results =
            source.read(steps, Types.STRING, control -> control.kind + control.query.replaceAll("\\D+", " "));
        Outbox<String> lines = new Outbox<>();
        lines.collect(
            results.records().map(one -> one.isLeft() ? one.left() : one.right().toString()).returns(Types.STRING));
        assertThat(results.rows().executeAndCollect(10)).hasSize(5);
        assertThat(lines.records())
            .containsExactly("START 998 1000", "+I[998]", "+I[999]", "END 998 1000", "START 1000 1002", "+I[1000]",
                             "+I[1001]", "END 1000 1002", "START 1002 1003", "+I[1002]", "END 1002 1003");
    }

    /** The thousands of each reader's ids, which is to say its tablets. */
    private Map<Integer, Set<Integer>> tabletsByReader() {
        Map<Integer, Set<Integer>> tablets = new HashMap<>();
        Set<Integer> current = null;
        for (Either<QueryControl, Item> record : outbox.records()) {
            if (record.isLeft()) current = tablets.computeIfAbsent(record.left().reader, reader -> new HashSet<>());
            else current.add(record.right().id / 1000);
        }
        return tablets;
    }

    @Test
    void readersShareTheTabletsByDefault() throws Exception {
        try (Job job = start(Flink.environment(2), source(items()))) {
            queries.add("SELECT id");
            awaitEnds(job, 2);
            assertThat(tabletsByReader()).isEqualTo(Map.of(0, Set.of(0, 2), 1, Set.of(1)));
            assertThat(ids().stream().sorted().toList()).isEqualTo(range(0, ROW_COUNT));
        }
    }

    @Test
    void aReaderForEachTabletMovesOnByItself() throws Exception {
        Shared<CountDownLatch> gate = new Shared<>(new CountDownLatch(1));
        RowMapper<Item> byName = RowMapper.byName(Types.POJO(Item.class));
        RowMapper<Item> stuckAtZero = row -> {
            if (row.get("id").equals(0)) gate.get().await();
            return byName.map(row);
        };
        try (Job job = start(Flink.environment(1),
                             QuerySource.builder(items(), Types.POJO(Item.class), stuckAtZero).readerPerTablet())) {
            queries.addAll(List.of("SELECT id", "SELECT id WHERE id >= 1000"));
            awaitEnds(job, 4);
            job.checkpoint(); // The reader that is stuck does not hold its task thread.
            gate.get().countDown();
            awaitEnds(job, 6);
            assertThat(tabletsByReader()).isEqualTo(Map.of(0, Set.of(0), 1, Set.of(1), 2, Set.of(2)));
        }
    }

    @Test
    void randomOrderScansTabletsAtOnce() throws Exception {
        Shared<CyclicBarrier> together = new Shared<>(new CyclicBarrier(3));
        RowMapper<Item> meeting = row -> {
            together.get().await();
            return new Item();
        };
        try (Job job = start(Flink.environment(1), QuerySource.builder(items(), Types.POJO(Item.class), meeting))) {
            queries.add("SELECT id WHERE id IN [0, 1000, 2000]");
            awaitEnds(job, 1);
            assertThat(ids()).hasSize(3);
        }
    }

    @Test
    void consistentOrderGivesTheSameSequenceAfterFailuresAndACapHolds() throws Exception {
        QuerySource.Builder<Item> source = source(items()).consistentOrder(true).rowsPerInterval(700).bufferRows(50);
        try (Job job = start(Flink.environment(1, Flink.restarting()), source)) {
            queries.add("SELECT 'from' AS label, id");
            job.await(() -> assertThat(job.metric("bufferedRows")).isEqualTo(50));
            job.await(() -> assertThat(ids()).hasSize(700));
            outbox.failAfter(500);
            job.checkpoint();
            job.await(() -> assertThat(outbox.attemptCount()).isEqualTo(2));
            job.await(() -> assertThat(ids()).hasSize(1400));
            job.await(() -> {
                job.checkpoint();
                assertThat(lines()).contains("END:null");
            });
            assertThat(ids()).isEqualTo(range(0, ROW_COUNT));
            assertThat(lines()).hasSize(ROW_COUNT + 2);
        }
    }

    @Test
    void checkpointsPassABacklogOfQueriesUnderBackPressureAndItRescales() throws Exception {
        String savepoint;
        outbox.slowDown(Duration.ofMillis(2));
        QuerySource.Builder<Item> source = source(items()).faultTolerant(true);
        try (Job job = start(Flink.environment(2).disableOperatorChaining(), source)) {
            queries.addAll(Collections.nCopies(20, "SELECT id"));
            job.await(() -> assertThat(job.metric("waitingQueries")).isGreaterThan(20));
            for (int i = 0; i < 2; i++) queries.checkpoint(job);
            savepoint = job.stop();
            assertThat(ids().size()).isLessThan(15 * ROW_COUNT);
        }
        outbox.slowDown(Duration.ZERO);
        try (Job job = start(Flink.environment(1, Flink.restoring(savepoint)).disableOperatorChaining(), source)) {
            queries.add("SELECT id WHERE id < 0 USING OPTIONS CONTROLTUPLE_MESSAGE = \"last\"");
            job.await(() -> assertThat(lines().contains("END:last")).isTrue());
            Map<Integer, Long> counts = ids().stream().collect(Collectors.groupingBy(id -> id, Collectors.counting()));
            assertThat(counts).hasSize(ROW_COUNT);
            assertThat(new HashSet<>(counts.values())).containsExactly(20L);
        }
    }

    @Test
    void aFaultTolerantScanGoesOnAtAnotherReplicaAndAPlainOneFailsItsTask() throws Exception {
        try (Nyala cluster = new Nyala(3)) {
            TableAddress table =
                cluster.create("wide", "(id INT PRIMARY KEY, label STRING); INSERT INTO wide SELECT i, "
                                           + "repeat('x', 1000) FROM range(" + ROW_COUNT + ") r(i)");
            try (Job job = startAndKillItsServer(cluster, source(table).faultTolerant(true))) {
                awaitEnds(job, 1);
                assertThat(ids()).isEqualTo(range(0, ROW_COUNT));
            }
            try (Job job = startAndKillItsServer(cluster, source(table))) {
                assertThat(job.failure()).contains("Cannot read table 'wide'");
            }
        }
    }

    private Job startAndKillItsServer(Nyala cluster, QuerySource.Builder<Item> source) throws Exception {
        if (outbox.attemptCount() == 0) queries.add("SELECT *");
        outbox.slowDown(Duration.ofMillis(50));
        Job job = start(Flink.environment(1), source.bufferRows(10));
        job.await(() -> assertThat(job.metric("bufferedRows")).isEqualTo(10));
        Node leader = cluster.leaderOf("wide", 0);
        leader.kill();
        outbox.slowDown(Duration.ZERO);
        leader.start();
        return job;
    }
}
