package nyala.flink.testing;

import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.JobManagerOptions;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.configuration.RestOptions;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.configuration.TaskManagerOptions;
import org.apache.flink.configuration.WebOptions;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.testutils.InMemoryReporter;
import org.apache.flink.runtime.testutils.MiniClusterResourceConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.test.util.MiniClusterWithClientResource;

/** One in-process cluster for all tests. */
public final class Flink {
    static final InMemoryReporter METRICS = InMemoryReporter.createWithRetainedMetrics();
    static final MiniCluster CLUSTER = start();

    private Flink() {
    }

    /** A job does not restart unless {@link #restarting} is among the settings, and checkpoints only when told. */
    @SafeVarargs
    public static StreamExecutionEnvironment environment(int parallelism, Consumer<Configuration>... settings) {
        Configuration config = new Configuration();
        config.set(RestartStrategyOptions.RESTART_STRATEGY, "none");
        checkpointsEvery(Duration.ofDays(1)).accept(config);
        config.set(CheckpointingOptions.MIN_PAUSE_BETWEEN_CHECKPOINTS, Duration.ZERO);
        for (Consumer<Configuration> setting : settings) setting.accept(config);
        return StreamExecutionEnvironment.getExecutionEnvironment(config).setParallelism(parallelism);
    }

    public static Consumer<Configuration> checkpointsEvery(Duration interval) {
        return config -> config.set(CheckpointingOptions.CHECKPOINTING_INTERVAL, interval);
    }

    public static Consumer<Configuration> restarting() {
        return config -> {
            config.set(RestartStrategyOptions.RESTART_STRATEGY, "fixed-delay");
            config.set(RestartStrategyOptions.RESTART_STRATEGY_FIXED_DELAY_ATTEMPTS, Integer.MAX_VALUE);
            config.set(RestartStrategyOptions.RESTART_STRATEGY_FIXED_DELAY_DELAY, Duration.ofMillis(100));
            config.set(CheckpointingOptions.TOLERABLE_FAILURE_NUMBER, Integer.MAX_VALUE);
        };
    }

    /** Null for a fresh start. */
    public static Consumer<Configuration> restoring(String savepoint) {
        return config -> {
            if (savepoint != null) config.set(StateRecoveryOptions.SAVEPOINT_PATH, savepoint);
        };
    }

    public static URI restAddress() {
        return CLUSTER.getRestAddress().join();
    }

    /** Ends the task manager, with all its tasks, and starts another. */
    public static void replaceTaskManager() throws Exception {
        CLUSTER.terminateTaskManager(taskManagersEnded++).get();
        CLUSTER.startTaskManager();
    }

    private static int taskManagersEnded;

    private static MiniCluster start() {
        Configuration config = new Configuration();
        config.set(TaskManagerOptions.MEMORY_SEGMENT_SIZE, MemorySize.parse("4kb")); // Little waits between tasks.
        config.set(WebOptions.CHECKPOINTS_HISTORY_SIZE, 1000);
        config.set(CheckpointingOptions.CHECKPOINTS_DIRECTORY, Nyala.WORK.resolve("checkpoints").toUri().toString());
        for (ConfigOption<String> host :
             List.of(JobManagerOptions.BIND_HOST, TaskManagerOptions.BIND_HOST, RestOptions.BIND_ADDRESS))
            config.set(host, "localhost");
        MiniClusterWithClientResource resource =
            new MiniClusterWithClientResource(new MiniClusterResourceConfiguration.Builder()
                                                  .setConfiguration(METRICS.addToConfiguration(config))
                                                  .setNumberSlotsPerTaskManager(12)
                                                  .build());
        try {
            resource.before();
        } catch (Exception failure) {
            throw new IllegalStateException(failure);
        }
        return resource.getMiniCluster();
    }
}
