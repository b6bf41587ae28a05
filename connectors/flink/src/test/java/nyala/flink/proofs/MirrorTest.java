package nyala.flink.proofs;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.ToLongFunction;
import nyala.flink.changes.Change;
import nyala.flink.changes.ChangeSource;
import nyala.flink.example.Mirror;
import nyala.flink.sink.TableSink;
import nyala.flink.sink.Write;
import nyala.flink.sink.WriteMapper;
import nyala.flink.testing.Churn;
import nyala.flink.testing.Flink;
import nyala.flink.testing.Job;
import nyala.flink.testing.Node;
import nyala.flink.testing.Nyala;
import nyala.flink.testing.Outbox;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.junit.jupiter.api.Test;

/** The example job, and more jobs beside it, while tasks and Nyala's leaders are killed. */
class MirrorTest {
    /** Each round has one fault of each kind. The soak raises this. */
    private static final int ROUNDS = Integer.getInteger("nyala.rounds", 1);
    private static final String PAIRS = "(id INT PRIMARY KEY, v BIGINT) PARTITION BY HASH (id) PARTITIONS ";
    private static final int KEY_COUNT = 5000;
    private static final int BURST_COMMITS = 4;

    private record Health(long rowsPerSecond, long threadCount) {
    }

    @Test
    void theExampleMirrorsATableAsItGainsAColumn() throws Exception {
        Nyala nyala = Nyala.shared();
        nyala.sql("CREATE TABLE original " + PAIRS + "3; CREATE TABLE copy " + PAIRS + "2; "
                  + "INSERT INTO original VALUES (1, 10), (2, 20)");
        Flink.environment(1); // Starts the cluster that main() finds.
        Mirror.main(new String[] {nyala.masters(), "original", "copy"});
        try (Job job = Job.named("Mirror original into copy")) {
            job.await(() -> assertThat(nyala.rows("copy")).containsExactly("1,10", "2,20"));
            nyala.sql("ALTER TABLE copy ADD COLUMN w STRING; ALTER TABLE original ADD COLUMN w STRING; "
                      + "UPDATE original SET w = 'new' WHERE id = 1; DELETE FROM original WHERE id = 2");
            job.await(() -> assertThat(nyala.rows("copy")).containsExactly("1,10,new"));
        }
    }

    /** Upserts would hide a repeat and a later change a loss, so every change also becomes a row of a journal. */
    @Test
    void tablesEndEqualThoughTasksAndLeadersAreKilled() throws Exception {
        try (Nyala nyala = new Nyala(3)) {
            nyala.sql("CREATE TABLE original " + PAIRS + "4; CREATE TABLE copy " + PAIRS + "3; CREATE TABLE journal "
                      + "(id INT, ts BIGINT, NON UNIQUE PRIMARY KEY (id, ts)) PARTITION BY HASH (id) PARTITIONS 2");
            Churn churn = new Churn(nyala, "original");
            churn.upsert(0, KEY_COUNT);
            Outbox<Change> crasher = new Outbox<>();
            try (Job job = start(nyala, crasher)) {
                job.await(() -> assertThat(nyala.rows("journal")).hasSize(KEY_COUNT));
                long since = nyala.now("original");
                List<Health> health = new ArrayList<>();
                for (int round = 0; round < ROUNDS; round++) {
                    strikeWhileWriting(nyala, churn, crasher, job, round);
                    job.await(() -> assertThat(nyala.rows("copy")).isEqualTo(churn.rows()));
                    health.add(measure(nyala, churn, job));
                    long until = nyala.now("original");
                    checkJournal(nyala, job, since, until);
                    since = until;
                    System.out.println("Mirror: after round " + round + ", " + health.get(round));
                }
                checkNothingWearsOut(health);
                assertThat(nyala.rows("original")).isEqualTo(churn.rows());
            }
        }
    }

    private static Job start(Nyala nyala, Outbox<Change> crasher) throws Exception {
        StreamExecutionEnvironment environment =
            Flink.environment(2, Flink.restarting(), Flink.checkpointsEvery(Duration.ofMillis(300)));
        ChangeSource<Change> source = ChangeSource.builder(nyala.address("original")).consumer("mirror").build();
        DataStream<Change> changes = environment.fromSource(source, WatermarkStrategy.noWatermarks(), "original");
        changes.sinkTo(TableSink.builder(nyala.address("copy"), Mirror::toWrite).build());
        WriteMapper<Change> toEntry =
            change -> Write.insert(Map.of("id", change.row().get("id"), "ts", change.timestamp()));
        changes.sinkTo(TableSink.builder(nyala.address("journal"), toEntry)
                           .exactlyOnce((write, stored) -> stored.call().isEmpty())
                           .build());
        crasher.collect(changes.filter(change -> change.kind() == Change.Kind.DELETE));
        return Job.start(environment);
    }

    private static void strikeWhileWriting(Nyala nyala, Churn churn, Outbox<Change> crasher, Job job, int round)
        throws Exception {
        AtomicBoolean isDone = new AtomicBoolean();
        FutureTask<Void> writing = new FutureTask<>(() -> {
            while (!isDone.get()) {
                churn.scatter(40, KEY_COUNT);
                Thread.sleep(20);
            }
            return null;
        });
        new Thread(writing, "churn").start();
        try {
            int attempts = crasher.attemptCount();
            crasher.failAfter(20);
            job.await(() -> assertThat(crasher.attemptCount()).isGreaterThan(attempts));
            killAndRestart(nyala, nyala.leaderOf("original", round), job);
            Flink.replaceTaskManager();
            killAndRestart(nyala, nyala.leaderOf(round % 2 == 0 ? "copy" : "journal", round), job);
            killAndRestart(nyala, nyala.leadingMaster(), job);
        } finally {
            isDone.set(true);
            writing.get();
        }
    }

    /** The job must get on while the node is away. */
    private static void killAndRestart(Nyala nyala, Node node, Job job) throws Exception {
        node.kill();
        long killedAt = nyala.now("original");
        job.await(() -> assertThat(nyala.hold("original", "mirror")).isGreaterThan(killedAt));
        node.start();
        nyala.awaitHealth();
    }

    /** Times a burst of writes until the hold has passed it, and so until it is in a checkpoint and in the copy. */
    private static Health measure(Nyala nyala, Churn churn, Job job) throws Exception {
        long startedNs = System.nanoTime();
        for (int commit = 0; commit < BURST_COMMITS; commit++) churn.upsert(0, KEY_COUNT);
        long end = nyala.now("original");
        job.await(() -> assertThat(nyala.hold("original", "mirror")).isGreaterThan(end));
        double seconds = (System.nanoTime() - startedNs) / 1e9;
        assertThat(nyala.rows("copy")).isEqualTo(churn.rows());
        return new Health(Math.round(BURST_COMMITS * KEY_COUNT / seconds), Thread.getAllStackTraces().size());
    }

    /** Compares the first quarter of a soak with the last. */
    private static void checkNothingWearsOut(List<Health> health) {
        int quarter = health.size() / 4;
        if (quarter < 3) return;
        List<Health> first = health.subList(0, quarter);
        List<Health> last = health.subList(health.size() - quarter, health.size());
        assertThat(median(last, Health::rowsPerSecond)).isGreaterThan(median(first, Health::rowsPerSecond) / 2);
        assertThat(median(last, Health::threadCount)).isLessThan(median(first, Health::threadCount) * 3 / 2);
    }

    private static long median(List<Health> health, ToLongFunction<Health> figure) {
        return health.stream().mapToLong(figure).sorted().toArray()[health.size() / 2];
    }

    private static void checkJournal(Nyala nyala, Job job, long since, long until) throws Exception {
        String window = " >= " + since + " AND %1$s < " + until + " ORDER BY 1, 2";
        List<String> changes =
            nyala.sql(String.format("SELECT id, _ts FROM original$changes WHERE _op <> 1 AND %s" + window, "_ts"));
        String entries = String.format("SELECT id, ts FROM journal WHERE %s" + window, "ts");
        assertThat(changes).isNotEmpty();
        job.await(() -> assertThat(nyala.sql(entries)).isEqualTo(changes));
    }
}
