package nyala.flink.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.io.IOException;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.metrics.Metric;
import org.apache.flink.runtime.checkpoint.CheckpointStatsSnapshot;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.util.function.ThrowingRunnable;

/** A job on the shared cluster. Closing it cancels it. */
public final class Job implements AutoCloseable {
    private final JobID id;

    public Job(JobID id) {
        this.id = id;
    }

    public static Job start(StreamExecutionEnvironment environment) throws Exception {
        return new Job(environment.executeAsync().getJobID());
    }

    public static Job of(TableResult result) {
        return new Job(result.getJobClient().orElseThrow().getJobID());
    }

    public static Job named(String name) throws Exception {
        var jobs = Flink.CLUSTER.listJobs().get().stream();
        return new Job(jobs.filter(job -> job.getJobName().equals(name)).findAny().orElseThrow().getJobId());
    }

    /** As {@link Waiting#await}, but a job that has failed ends the wait. */
    public void await(ThrowingRunnable<Exception> assertions) throws Exception {
        Waiting.await(() -> {
            if (Flink.CLUSTER.getJobStatus(id).get() == JobStatus.FAILED) throw new IOException(failure());
            assertions.run();
        });
    }

    /** Returns once one has completed. */
    public void checkpoint() throws Exception {
        await(() -> assertThat(catchThrowable(() -> Flink.CLUSTER.triggerCheckpoint(id).get())).isNull());
    }

    /** Takes a savepoint, and stops the job there. */
    public String stop() throws Exception {
        String folder = Nyala.WORK.resolve("savepoints").toUri().toString();
        return Flink.CLUSTER.stopWithSavepoint(id, folder, false, SavepointFormatType.CANONICAL).get();
    }

    /** Waits for the end, and returns the messages of the failure and its causes, or nothing. */
    public String failure() throws Exception {
        JobResult result = Flink.CLUSTER.requestJobResult(id).get(Waiting.LIMIT.toSeconds(), TimeUnit.SECONDS);
        StringBuilder messages = new StringBuilder();
        for (Throwable link = result.getSerializedThrowable().orElse(null); link != null; link = link.getCause())
            messages.append(link).append('\n');
        return messages.toString();
    }

    public CheckpointStatsSnapshot checkpoints() throws Exception {
        return Flink.CLUSTER.getArchivedExecutionGraph(id).get().getCheckpointStatsSnapshot();
    }

    public long completedCheckpoints() throws Exception {
        return checkpoints().getCounts().getNumberOfCompletedCheckpoints();
    }

    /** The sum over the subtasks of the counter or gauge whose name ends so. */
    public long metric(String suffix) {
        long sum = 0;
        for (Metric metric : Flink.METRICS.findMetrics(id, Pattern.quote(suffix) + "$").values()) {
            Object value = metric instanceof Counter counter ? counter.getCount() : ((Gauge<?>)metric).getValue();
            sum += ((Number)value).longValue();
        }
        return sum;
    }

    @Override
    public void close() {
        Flink.CLUSTER.cancelJob(id).exceptionally(hasEnded -> null).join();
        Flink.CLUSTER.requestJobResult(id).join();
    }
}
