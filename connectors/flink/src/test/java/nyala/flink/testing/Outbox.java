package nyala.flink.testing;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSink;
import org.apache.flink.streaming.api.functions.sink.RichSinkFunction;

/**
 * Keeps what a job emits. A restore takes back what came after its checkpoint, so a record that is here twice or not at
 * all was repeated or lost by the source.
 */
@SuppressWarnings("deprecation") // The old API needs a fifth of the code.
public final class Outbox<T> extends RichSinkFunction<T> implements CheckpointedFunction {
    private static final long serialVersionUID = 1L;

    /**
     * Each attempt of a subtask has a log. A subtask's state says how much counts of each log that it has inherited.
     */
    private final Shared<List<List<T>>> logs = new Shared<>(new CopyOnWriteArrayList<>());
    private final Shared<Map<Integer, List<int[]>>> partsBySubtask = new Shared<>(new ConcurrentHashMap<>());
    private final Shared<AtomicLong> delayMicros = new Shared<>(new AtomicLong());
    private final Shared<AtomicLong> fastCount = new Shared<>(new AtomicLong());
    private final Shared<AtomicLong> untilFailure = new Shared<>(new AtomicLong(-1));
    private transient ListState<int[]> state;
    private transient List<int[]> parts;
    private transient List<T> log;
    private transient int inheritedCount;

    public DataStreamSink<T> collect(DataStream<T> stream) {
        return stream.addSink(this).uid("outbox").setParallelism(stream.getParallelism());
    }

    /** Makes each record take this long. */
    public void slowDown(Duration delay) {
        slowDown(delay, 0);
    }

    /** The same, once a subtask has kept so many records. */
    public void slowDown(Duration delay, int afterCount) {
        delayMicros.get().set(delay.toNanos() / 1000);
        fastCount.get().set(afterCount);
    }

    /** Fails the task that gets the so manyth record from now. */
    public void failAfter(long count) {
        untilFailure.get().set(count);
    }

    /** Older attempts first, and so in the order of emission for each key. */
    public List<T> records() {
        List<T> records = new ArrayList<>();
        Stream<int[]> all = partsBySubtask.get().values().stream().flatMap(List::stream);
        for (int[] part : all.sorted(Comparator.comparingInt(one -> one[0])).toList()) {
            List<T> kept = List.copyOf(logs.get().get(part[0]));
            records.addAll(kept.subList(0, Math.min(part[1], kept.size())));
        }
        return records;
    }

    public int attemptCount() {
        return logs.get().size();
    }

    @Override
    public void invoke(T record, Context context) throws IOException {
        if (untilFailure.get().decrementAndGet() == 0) throw new IOException("a failure that the test asked for");
        long delay = delayMicros.get().get();
        if (delay > 0 && inheritedCount + log.size() >= fastCount.get().get()) LockSupport.parkNanos(1000 * delay);
        log.add(record);
    }

    @Override
    public void initializeState(FunctionInitializationContext context) throws Exception {
        state = context.getOperatorStateStore().getListState(new ListStateDescriptor<>("parts", int[].class));
        parts = new ArrayList<>();
        state.get().forEach(parts::add);
        inheritedCount = parts.stream().mapToInt(part -> part[1]).sum();
        log = Collections.synchronizedList(new ArrayList<>());
        synchronized (logs.get()) {
            parts.add(new int[] {logs.get().size(), Integer.MAX_VALUE});
            logs.get().add(log);
        }
        TaskInfo task = getRuntimeContext().getTaskInfo();
        partsBySubtask.get().keySet().removeIf(subtask -> subtask >= task.getNumberOfParallelSubtasks());
        partsBySubtask.get().put(task.getIndexOfThisSubtask(), parts);
    }

    @Override
    public void snapshotState(FunctionSnapshotContext context) throws Exception {
        state.update(parts.subList(0, parts.size() - 1));
        state.add(new int[] {parts.get(parts.size() - 1)[0], log.size()});
    }
}
