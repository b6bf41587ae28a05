package nyala.flink.changes;

import static nyala.flink.testing.Waiting.await;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.LongStream;
import nyala.flink.client.FeedClient;
import nyala.flink.client.TableAddress;
import nyala.flink.testing.Churn;
import nyala.flink.testing.Flink;
import nyala.flink.testing.Job;
import nyala.flink.testing.Nyala;
import nyala.flink.testing.Outbox;
import nyala.flink.testing.Replay;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.connector.base.source.reader.splitreader.SplitsAddition;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.types.Row;
import org.apache.kudu.client.Insert;
import org.apache.kudu.client.KuduSession;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.Update;
import org.junit.jupiter.api.Test;

class ChangeSourceTest {
    private static final Nyala NYALA = Nyala.shared();
    private static final String PAIRS = "(id INT PRIMARY KEY, v BIGINT) ";
    private static final String HASHED = PAIRS + "PARTITION BY HASH (id) PARTITIONS 4";
    private static final String FORGETFUL = " TBLPROPERTIES ('kudu.table.history_max_age_sec' = '1')";

    private final Outbox<Change> outbox = new Outbox<>();

    private Job start(StreamExecutionEnvironment environment, ChangeSource.Builder<Change> source) throws Exception {
        outbox.collect(
            environment.fromSource(source.build(), WatermarkStrategy.noWatermarks(), "changes").uid("changes"));
        return Job.start(environment);
    }

    private List<String> lines() {
        return outbox.records().stream().map(one -> one.kind() + " " + one.before() + " " + one.after()).toList();
    }

    private void awaitCount(Job job, int count) throws Exception {
        job.await(() -> assertThat(outbox.records().size()).isGreaterThanOrEqualTo(count));
    }

    private void awaitReplay(Job job, List<String> rows) throws Exception {
        job.await(() -> assertThat(Replay.of(outbox.records())).isEqualTo(rows));
    }

    /** Returns once the table's history from before this call has gone. */
    private static void expire(String table) throws Exception {
        String query = "SELECT count(*) FROM \"" + table + "$changes\" WHERE _ts >= " + NYALA.now(table);
        await(() -> {
            NYALA.sql("UPSERT INTO " + table + " VALUES (-1, 0); DELETE FROM " + table + " WHERE id = -1");
            NYALA.compact(table);
            assertThatThrownBy(() -> NYALA.sql(query)).hasMessageContaining("history has expired");
        });
    }

    @Test
    void givesRowsAndThenChangesWithBothImages() throws Exception {
        TableAddress table = NYALA.create("images", PAIRS + "; INSERT INTO images VALUES (1, 10), (2, 20)");
        try (Job job = start(Flink.environment(1).disableOperatorChaining(), ChangeSource.builder(table))) {
            awaitCount(job, 2);
            NYALA.sql("UPDATE images SET v = 11 WHERE id = 1; UPSERT INTO images VALUES (2, 20); "
                      + "DELETE FROM images WHERE id = 2; INSERT INTO images VALUES (3, NULL)");
            awaitCount(job, 5);
            assertThat(lines()).containsExactly("SNAPSHOT null {id=1, v=10}", "SNAPSHOT null {id=2, v=20}",
                                                "UPDATE {id=1, v=10} {id=1, v=11}", "DELETE {id=2, v=20} null",
                                                "INSERT null {id=3, v=null}");
        }
    }

    @Test
    void startsNowOrAtATimestampAndGivesRowKinds() throws Exception {
        TableAddress table = NYALA.create("starts", PAIRS + "; INSERT INTO starts VALUES (1, 10)");
        long timestamp = NYALA.now("starts");
        NYALA.sql("UPDATE starts SET v = 11");
        StreamExecutionEnvironment environment = Flink.environment(1);
        TypeInformation<Row> type = Types.ROW_NAMED(new String[] {"v"}, Types.INT);
        Outbox<Row> rows = new Outbox<>();
        ChangeSource<Row> fromTimestamp = ChangeSource.rows(table, type).from(timestamp).build();
        rows.collect(environment.fromSource(fromTimestamp, WatermarkStrategy.noWatermarks(), "rows")).uid("rows");
        try (Job job = start(environment, ChangeSource.builder(table).fromNow().consumer("now"))) {
            job.await(() -> {
                job.checkpoint();
                assertThat(NYALA.hold("starts", "now")).isPositive();
            });
            long first = NYALA.hold("starts", "now");
            awaitHoldAbove(job, "starts", "now", first);
            NYALA.sql("DELETE FROM starts");
            job.await(() -> assertThat(lines()).containsExactly("DELETE {id=1, v=11} null"));
            job.await(
                () -> assertThat(rows.records()).map(Row::toString).containsExactly("-U[10]", "+U[11]", "-D[11]"));
        }
    }

    private static void awaitHoldAbove(Job job, String table, String consumer, long position) throws Exception {
        job.await(() -> {
            job.checkpoint();
            assertThat(NYALA.hold(table, consumer)).isGreaterThan(position);
        });
    }

    @Test
    void theHoldPrecedesTheSnapshotAndMovesOnlyWithCompletedCheckpoints() throws Exception {
        TableAddress table = NYALA.create("held", HASHED + "; INSERT INTO held VALUES (1, 10)");
        try (Job job = start(Flink.environment(2), ChangeSource.builder(table).consumer("job"))) {
            awaitCount(job, 1);
            long first = NYALA.hold("held", "job");
            assertThat(first).isPositive().isLessThanOrEqualTo(outbox.records().get(0).timestamp());
            NYALA.sql("UPDATE held SET v = 11");
            awaitCount(job, 2);
            assertThat(NYALA.hold("held", "job")).isEqualTo(first);
            awaitHoldAbove(job, "held", "job", outbox.records().get(1).timestamp());
        }
    }

    /** The fetcher is far ahead of the slow sink at each checkpoint, first in the snapshot and then in a window. */
    @Test
    void aFailureLosesAndRepeatsNothingWhereverItFalls() throws Exception {
        TableAddress table = NYALA.create("failing", HASHED);
        Churn churn = new Churn(NYALA, "failing");
        churn.upsert(0, 4000);
        outbox.slowDown(Duration.ofNanos(200_000));
        StreamExecutionEnvironment environment =
            Flink.environment(2, Flink.restarting(), Flink.checkpointsEvery(Duration.ofMillis(50)));
        try (Job job = start(environment, ChangeSource.builder(table).consumer("job"))) {
            for (int attempts = 3; attempts < 9; attempts++) {
                int wanted = attempts;
                outbox.failAfter(900);
                churn.scatter(2000, 5000);
                job.await(() -> assertThat(outbox.attemptCount()).isGreaterThanOrEqualTo(wanted));
            }
            awaitReplay(job, churn.rows());
        }
    }

    @Test
    void rescalesInTheMiddleOfItsWork() throws Exception {
        TableAddress table = NYALA.create("rescaled", HASHED);
        Churn churn = new Churn(NYALA, "rescaled");
        churn.upsert(0, 3000);
        String savepoint = null;
        outbox.slowDown(Duration.ofMillis(1));
        for (int parallelism : new int[] {1, 5, 2}) {
            int count = outbox.records().size();
            churn.scatter(2000, 4000);
            try (Job job =
                     start(Flink.environment(parallelism, Flink.restoring(savepoint)), ChangeSource.builder(table))) {
                awaitCount(job, count + 200);
                savepoint = job.stop();
            }
        }
        outbox.slowDown(Duration.ZERO);
        try (Job job = start(Flink.environment(3, Flink.restoring(savepoint)), ChangeSource.builder(table))) {
            awaitReplay(job, churn.rows());
        }
    }

    @Test
    void resumesAfterAnyKindOfKey() throws Exception {
        TableAddress table = NYALA.create("keyed", "(d DATE, t TIMESTAMP, m DECIMAL(30,2), id STRING, v BIGINT, "
                                                       + "PRIMARY KEY (d, t, m, id)); INSERT INTO keyed SELECT "
                                                       + "'1582-10-10', '1969-12-31 23:59:59.999999', -1.5, "
                                                       + "'é' || repeat(chr(0), i), i FROM range(20) r(i)");
        outbox.slowDown(Duration.ofMillis(30));
        StreamExecutionEnvironment environment =
            Flink.environment(1, Flink.restarting(), Flink.checkpointsEvery(Duration.ofMillis(10)));
        outbox.failAfter(12);
        try (Job job = start(environment, ChangeSource.builder(table))) {
            awaitCount(job, 20);
            outbox.failAfter(12);
            NYALA.sql("UPDATE keyed SET v = v + 100");
            awaitCount(job, 40);
            assertThat(Replay.of(outbox.records())).hasSize(20).allMatch(row -> row.matches("(?s).*,1\\d\\d"));
            assertThat(outbox.attemptCount()).isEqualTo(3);
        }
    }

    /** The client gives 0x80 back as U+FFFD, which sorts after the keys that follow it, and 0xF8 likewise before. */
    @Test
    void resumesAfterKeysThatAreNotUtf8() throws Exception {
        TableAddress table = NYALA.create("garbled", "(id STRING PRIMARY KEY, v BIGINT)");
        KuduTable opened = NYALA.client().openTable("garbled");
        KuduSession session = NYALA.client().newSession();
        List<String> keys = List.of("80", "81", "c3a9", "c3a980", "c3a981", "c3aa", "efbfbd", "f09f9880", "f8", "f9");
        for (String key : keys) {
            Insert insert = opened.newInsert();
            insert.getRow().addStringUtf8("id", HexFormat.of().parseHex(key));
            insert.getRow().addLong("v", keys.indexOf(key));
            assertThat(session.apply(insert).hasRowError()).isFalse();
        }
        long rowsAt = NYALA.now("garbled");
        for (String key : keys) {
            Update update = opened.newUpdate();
            update.getRow().addStringUtf8("id", HexFormat.of().parseHex(key));
            update.getRow().addLong("v", 10 + keys.indexOf(key));
            assertThat(session.apply(update).hasRowError()).isFalse();
        }
        try (FeedClient feed = new FeedClient(table)) {
            FeedRound round = new FeedRound(settingsOf(table), feed);
            TabletSplit rows = firstSplit(feed.refresh(), rowsAt);
            List<Object> values = valuesOneByOne(round, rows);
            values.addAll(valuesOneByOne(round, rows.next().until(round.now())));
            assertThat(values).isEqualTo(LongStream.range(0, 20).boxed().toList());
        }
    }

    private static ChangeSettings settingsOf(TableAddress table) {
        return new ChangeSettings(table, null, null, ChangeSettings.Start.EARLIEST, 0, Duration.ZERO, false, null);
    }

    private static TabletSplit firstSplit(FeedClient.View view, long timestamp) {
        return TabletSplit.snapshot(view.changes().getTableId(), view.tabletIds().get(0), timestamp);
    }

    /** Takes each change from a scan of its own, as if the job were restored after every one. */
    private static List<Object> valuesOneByOne(FeedRound round, TabletSplit split) throws IOException {
        List<Object> values = new ArrayList<>();
        for (SplitProgress progress = new SplitProgress(split); values.size() < 100;) {
            try (WindowScan scan = round.open(progress.toSplit())) {
                List<Fetched> fetched = List.of();
                while (fetched.isEmpty() && scan.hasMore()) fetched = scan.next();
                if (fetched.isEmpty()) break;
                values.add(fetched.get(0).change().after().get("v"));
                progress.pass(fetched.get(0));
            }
        }
        return values;
    }

    @Test
    void followsChangesOfColumns() throws Exception {
        TableAddress table = NYALA.create("reshaped", "(id INT PRIMARY KEY, a STRING, b STRING, _ts INT); "
                                                          + "INSERT INTO reshaped VALUES (1, 'A1', 'B1', 5)");
        try (Job job = start(Flink.environment(1), ChangeSource.builder(table))) {
            awaitCount(job, 1);
            NYALA.sql("ALTER TABLE reshaped DROP COLUMN b; ALTER TABLE reshaped CHANGE a b STRING; "
                      + "ALTER TABLE reshaped ADD COLUMN a STRING; INSERT INTO reshaped (id, b) VALUES (2, 'A2'); "
                      + "DELETE FROM reshaped WHERE id = 1");
            awaitCount(job, 3);
            assertThat(lines()).containsExactlyInAnyOrder("SNAPSHOT null {id=1, a=A1, b=B1, _ts=5}",
                                                          "INSERT null {id=2, b=A2, _ts=null, a=null}",
                                                          "DELETE {id=1, b=A1, _ts=5, a=null} null");
        }
    }

    @Test
    void anAutoIncrementingColumnKeepsItsName() throws Exception {
        TableAddress table =
            NYALA.create("counted", "(n INT, NON UNIQUE PRIMARY KEY (n)); INSERT INTO counted VALUES (7)");
        try (Job job = start(Flink.environment(1), ChangeSource.builder(table))) {
            awaitCount(job, 1);
            NYALA.sql("INSERT INTO counted VALUES (7)");
            awaitCount(job, 2);
            assertThat(lines()).containsExactly("SNAPSHOT null {n=7, auto_incrementing_id=1}",
                                                "INSERT null {n=7, auto_incrementing_id=2}");
        }
    }

    @Test
    void followsRangesThatAreAddedDroppedAndReplacedAlsoWhileStopped() throws Exception {
        TableAddress table = NYALA.create("ranged", PAIRS + "PARTITION BY RANGE (id) (PARTITION 0 <= VALUES < 10); "
                                                        + "INSERT INTO ranged VALUES (1, 1)");
        String savepoint;
        try (Job job = start(Flink.environment(2), ChangeSource.builder(table).consumer("job"))) {
            awaitCount(job, 1);
            NYALA.sql("ALTER TABLE ranged ADD RANGE PARTITION 10 <= VALUES < 20; INSERT INTO ranged VALUES (11, 1)");
            awaitCount(job, 2);
            NYALA.sql("ALTER TABLE ranged DROP RANGE PARTITION 0 <= VALUES < 10; "
                      + "ALTER TABLE ranged ADD RANGE PARTITION 0 <= VALUES < 10; INSERT INTO ranged VALUES (2, 1)");
            awaitCount(job, 3);
            savepoint = job.stop();
        }
        NYALA.sql(
            "ALTER TABLE ranged DROP RANGE PARTITION 10 <= VALUES < 20; "
            +
            "ALTER TABLE ranged ADD RANGE PARTITION 10 <= VALUES; INSERT INTO ranged VALUES (3, 1), (12, 1), (25, 1)");
        try (Job job =
                 start(Flink.environment(2, Flink.restoring(savepoint)), ChangeSource.builder(table).consumer("job"))) {
            awaitHoldAbove(job, "ranged", "job", NYALA.now("ranged")); // Dropped tablets do not keep it back.
            assertThat(Replay.of(outbox.records())).containsExactly("1,1", "11,1", "12,1", "2,1", "25,1", "3,1");
        }
    }

    @Test
    void pastRetentionItFailsOnceOrSnapshotsAgainIfToldTo() throws Exception {
        TableAddress table = NYALA.create("expired", PAIRS + FORGETFUL + "; INSERT INTO expired VALUES (1, 10)");
        String savepoint;
        try (Job job = start(Flink.environment(1), ChangeSource.builder(table).consumer("job"))) {
            awaitCount(job, 1);
            savepoint = job.stop();
        }
        NYALA.sql("DROP CONSUMER job ON expired; UPDATE expired SET v = 11");
        expire("expired");
        ChangeSource.Builder<Change> source = ChangeSource.builder(table).consumer("job");
        try (Job job = start(Flink.environment(1, Flink.restoring(savepoint), Flink.restarting()), source)) {
            assertThat(job.failure())
                .contains("The changes of table 'expired' since", "the oldest position is", "resnapshotOnExpiry(true)");
            assertThat(outbox.attemptCount()).isEqualTo(2);
        }
        try (Job job = start(Flink.environment(1, Flink.restoring(savepoint)), source.resnapshotOnExpiry(true))) {
            awaitCount(job, 2);
            NYALA.sql("UPDATE expired SET v = 12");
            awaitCount(job, 3);
            assertThat(lines()).containsExactly("SNAPSHOT null {id=1, v=10}", "SNAPSHOT null {id=1, v=11}",
                                                "UPDATE {id=1, v=11} {id=1, v=12}");
        }
    }

    @Test
    void anErrorOnTheReadingThreadFailsTheJob() throws Exception {
        TableAddress table = NYALA.create("narrowed", PAIRS + "; INSERT INTO narrowed VALUES (1, 10)");
        try (Job job = start(Flink.environment(1), ChangeSource.builder(table).columns(List.of("id", "v")))) {
            awaitCount(job, 1);
            NYALA.sql("ALTER TABLE narrowed DROP COLUMN v");
            assertThat(job.failure()).contains("SplitFetcher", "table 'narrowed': there is no column 'v' among [id]");
        }
    }

    @Test
    void checkpointsCompleteWhileTheServerAnswersNothing() throws Exception {
        try (Nyala own = new Nyala(1)) {
            TableAddress table = own.create("paused", HASHED + "; INSERT INTO paused VALUES (1, 10)");
            try (Job job = start(Flink.environment(2), ChangeSource.builder(table).consumer("job"))) {
                awaitCount(job, 1);
                own.nodes.get(0).kill();
                for (int i = 0; i < 20; i++) job.checkpoint();
                own.nodes.get(0).start();
                own.sql("UPDATE paused SET v = 11");
                awaitReplay(job, List.of("1,11"));
            }
        }
    }

    @Test
    void refusesItsStateForAnotherTableOfTheSameName() throws Exception {
        TableAddress table = NYALA.create("replaced", PAIRS + "; INSERT INTO replaced VALUES (1, 10)");
        String savepoint;
        try (Job job = start(Flink.environment(1), ChangeSource.builder(table))) {
            awaitCount(job, 1);
            savepoint = job.stop();
        }
        NYALA.sql("DROP TABLE replaced; CREATE TABLE replaced " + PAIRS);
        try (Job job = start(Flink.environment(1, Flink.restoring(savepoint), Flink.restarting()),
                             ChangeSource.builder(table).consumer("job"))) {
            assertThat(job.failure()).contains("'replaced' is now another table");
            assertThat(NYALA.hold("replaced", "job")).isEqualTo(-1);
        }
    }

    /** Else a checkpoint could lose the split before the enumerator notices, and a batch job would end short. */
    @Test
    void aReaderDoesNotTakeAnotherTableForDroppedRanges() throws Exception {
        TableAddress table = NYALA.create("swapped", PAIRS);
        try (FeedClient feed = new FeedClient(table); ChangeFetcher fetcher = new ChangeFetcher(settingsOf(table))) {
            fetcher.handleSplitsChanges(new SplitsAddition<>(List.of(firstSplit(feed.refresh(), 1))));
            NYALA.sql("ALTER TABLE swapped RENAME TO swapped_out; CREATE TABLE swapped " + PAIRS);
            assertThatThrownBy(fetcher::fetch).hasStackTraceContaining("'swapped' is now another table");
        }
    }
}
