package nyala.flink.proofs;

import static nyala.flink.testing.Waiting.await;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import nyala.flink.changes.Change;
import nyala.flink.changes.ChangeSource;
import nyala.flink.testing.Churn;
import nyala.flink.testing.Flink;
import nyala.flink.testing.Job;
import nyala.flink.testing.Node;
import nyala.flink.testing.Nyala;
import nyala.flink.testing.Outbox;
import nyala.flink.testing.Replay;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.runtime.checkpoint.CheckpointStatsSnapshot;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.kudu.client.KuduSession;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.Operation;
import org.junit.jupiter.api.Test;

/** A backlog of flushed commits, one reader from earliest, a slow sink, and a checkpoint every second. */
class BacklogTest {
    private static final int COMMITS = 1200;
    private static final int ROWS_PER_COMMIT = 100;
    private static final int KEY_COUNT = COMMITS * ROWS_PER_COMMIT;
    private static final String FORGETFUL =
        "(id INT PRIMARY KEY, v BIGINT) TBLPROPERTIES ('kudu.table.history_max_age_sec' = '2'";

    private final Outbox<Change> outbox = new Outbox<>();

    @Test
    void checkpointsPassTheBacklogAndARestoreOutlivesMergesAndRetention() throws Exception {
        try (Nyala nyala = new Nyala(1, "--memory-limit", "128M", "--flush_threshold_mb=0")) {
            nyala.create("backlog", FORGETFUL + ", 'kudu.table.disable_compaction' = 'true')");
            Churn churn = new Churn(nyala, "backlog");
            writeBacklog(nyala, churn);
            String inSnapshot = readSlowlyAndStop(nyala, null, 0, KEY_COUNT);
            writeMergeAndOutwait(nyala, churn);
            String inChanges = readSlowlyAndStop(nyala, inSnapshot, KEY_COUNT, KEY_COUNT + KEY_COUNT / 2);
            writeMergeAndOutwait(nyala, churn);

            outbox.slowDown(Duration.ZERO);
            try (Job job = start(nyala, inChanges)) {
                long end = nyala.now("backlog");
                job.await(() -> assertThat(nyala.hold("backlog", "reader")).isGreaterThan(end));
                List<String> rows = churn.rows();
                job.await(() -> assertThat(Replay.of(outbox.records())).isEqualTo(rows));
            }
        }
    }

    /**
     * Each commit gets a file of its own. The server looks for something to flush only twice a second, or after 256 KiB
     * of writes with this much memory, so each is followed by a write of that size that changes nothing.
     */
    private static void writeBacklog(Nyala nyala, Churn churn) throws Exception {
        nyala.create("ballast", "(id INT PRIMARY KEY, bytes BINARY)");
        KuduTable ballast = nyala.client().openTable("ballast");
        KuduSession session = nyala.client().newSession();
        Node node = nyala.nodes.get(0);
        byte[] bytes = new byte[260 << 10];
        for (int commit = 0; commit < COMMITS; commit++) {
            long fileCount = node.countRowsetFiles();
            churn.upsert(commit * ROWS_PER_COMMIT, (commit + 1) * ROWS_PER_COMMIT);
            Operation nudge = ballast.newUpdateIgnore();
            nudge.getRow().addInt("id", 0);
            nudge.getRow().addBinary("bytes", bytes);
            session.apply(nudge);
            await(() -> assertThat(node.countRowsetFiles()).isGreaterThan(fileCount));
        }
        assertThat(node.countRowsetFiles()).isGreaterThanOrEqualTo(COMMITS);
    }

    private Job start(Nyala nyala, String savepoint) throws Exception {
        StreamExecutionEnvironment environment =
            Flink.environment(1, Flink.checkpointsEvery(Duration.ofSeconds(1)), Flink.restoring(savepoint));
        ChangeSource<Change> source = ChangeSource.builder(nyala.address("backlog")).consumer("reader").build();
        environment.disableOperatorChaining(); // So that the sink presses back through Flink's buffers.
        outbox.collect(environment.fromSource(source, WatermarkStrategy.noWatermarks(), "backlog").uid("backlog"));
        return Job.start(environment);
    }

    /** The sink slows down at record {@code slowFrom}, and the job must have stopped before record {@code unreadAt}. */
    private String readSlowlyAndStop(Nyala nyala, String from, int slowFrom, int unreadAt) throws Exception {
        outbox.slowDown(Duration.ofMillis(1), slowFrom);
        try (Job job = start(nyala, from)) {
            job.await(() -> assertThat(outbox.records().size()).isGreaterThan(slowFrom));
            // Flink counts a checkpoint as failed if it is due before the tasks run.
            long failedAtStart = job.checkpoints().getCounts().getNumberOfFailedCheckpoints();
            long wanted = job.completedCheckpoints() + 4;
            job.await(() -> assertThat(job.completedCheckpoints()).isGreaterThanOrEqualTo(wanted));
            CheckpointStatsSnapshot checkpoints = job.checkpoints();
            String savepoint = job.stop();
            assertThat(outbox.records().size()).isLessThan(unreadAt);
            assertThat(checkpoints.getCounts().getNumberOfFailedCheckpoints()).isEqualTo(failedAtStart);
            assertThat(Files.size(Path.of(URI.create(savepoint)).resolve("_metadata"))).isLessThan(4096);
            System.out.printf("Backlog: %d checkpoints, the slowest in %d ms; stopped at record %d%n",
                              checkpoints.getCounts().getNumberOfCompletedCheckpoints(),
                              checkpoints.getSummaryStats().getEndToEndDurationStats().getMaximum(),
                              outbox.records().size());
            return savepoint;
        }
    }

    /** A table without a hold, but otherwise alike, shows that the retention time has passed. */
    private static void writeMergeAndOutwait(Nyala nyala, Churn churn) throws Exception {
        for (int commit = 0; commit < 100; commit++) churn.scatter(KEY_COUNT / 100, KEY_COUNT + 1000);
        nyala.sql("ALTER TABLE backlog SET TBLPROPERTIES ('kudu.table.disable_compaction' = 'false')");
        nyala.compact("backlog");
        nyala.sql("DROP TABLE IF EXISTS unheld; CREATE TABLE unheld " + FORGETFUL + ")");
        String query = "SELECT count(*) FROM unheld$changes WHERE _ts >= " + nyala.now("unheld");
        Churn unheld = new Churn(nyala, "unheld");
        await(() -> {
            unheld.upsert(0, 1);
            nyala.compact("unheld");
            assertThatThrownBy(() -> nyala.sql(query)).hasMessageContaining("history has expired");
        });
        nyala.compact("backlog");
        assertThat(nyala.nodes.get(0).countRowsetFiles()).isLessThan(COMMITS / 4); // What is left is mostly history.
    }
}
