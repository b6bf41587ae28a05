package nyala.flink.testing;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.source.SourceFunction;

/** A stream without end that the test feeds. After a failure it goes back to its checkpoint, as a log would. */
@SuppressWarnings("deprecation") // The old API needs a fifth of the code.
public final class Inbox<T> implements SourceFunction<T>, CheckpointedFunction {
    private static final long serialVersionUID = 1L;

    private final Shared<List<T>> records = new Shared<>(Collections.synchronizedList(new ArrayList<>()));
    private final Shared<AtomicInteger> emitted = new Shared<>(new AtomicInteger());
    private transient ListState<Integer> state;
    private volatile boolean isCancelled;

    public SingleOutputStreamOperator<T> stream(StreamExecutionEnvironment environment, TypeInformation<T> type) {
        return environment.addSource(this, type).uid("inbox");
    }

    public void add(T record) {
        records.get().add(record);
    }

    public void addAll(List<T> more) {
        records.get().addAll(more);
    }

    /** Returns once a checkpoint has completed that follows all the records. */
    public void checkpoint(Job job) throws Exception {
        job.await(() -> assertThat(emitted.get()).hasValue(records.get().size()));
        job.checkpoint();
    }

    @Override
    public void run(SourceContext<T> context) throws InterruptedException {
        while (!isCancelled) {
            if (emitted.get().get() == records.get().size()) {
                Thread.sleep(5);
                continue;
            }
            synchronized (context.getCheckpointLock()) {
                context.collect(records.get().get(emitted.get().get()));
                emitted.get().incrementAndGet();
            }
        }
    }

    @Override
    public void cancel() {
        isCancelled = true;
    }

    @Override
    public void initializeState(FunctionInitializationContext context) throws Exception {
        state = context.getOperatorStateStore().getListState(new ListStateDescriptor<>("emitted", Types.INT));
        emitted.get().set(context.isRestored() ? state.get().iterator().next() : 0);
    }

    @Override
    public void snapshotState(FunctionSnapshotContext context) throws Exception {
        state.update(List.of(emitted.get().get()));
    }
}
