package nyala.flink.query;

import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import nyala.flink.client.Cursor;
import nyala.flink.row.RowMapper;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.common.operators.MailboxExecutor;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.runtime.io.AvailabilityProvider;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.ChainingStrategy;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.operators.util.SimpleVersionedListState;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.types.Either;

/**
 * One reader. A query that arrives only joins the reader's state, and its rows are emitted in short turns between other
 * work, so a checkpoint never waits behind a backlog.
 */
final class QueryReader<C, T> extends AbstractStreamOperator<Either<C, T>>
    implements OneInputStreamOperator<QueryPlan, Either<C, T>>, BoundedOneInput {
    private static final long serialVersionUID = 1L;
    private static final int WAITING_QUERIES_MAX = 10_000;
    private static final long TURN_NS = TimeUnit.MILLISECONDS.toNanos(5);

    private final QuerySettings settings;
    private final RowMapper<T> mapper;
    private final ControlMapper<C> controls;
    private transient ListState<Collection<QueryTask>> state;
    private transient Deque<QueryTask> tasks;
    private transient ScannerPool<T> scanners;
    private transient MailboxExecutor mailbox;
    private transient AvailabilityProvider[] outputs;
    private transient AtomicBoolean hasTurnComing;
    private transient boolean hasHadInput;
    private transient boolean isInputBlocked;
    private transient long rowsInInterval;

    QueryReader(QuerySettings settings, RowMapper<T> mapper, ControlMapper<C> controls) {
        this.settings = settings;
        this.mapper = mapper;
        this.controls = controls;
        chainingStrategy = ChainingStrategy.HEAD;
    }

    @Override
    public void initializeState(StateInitializationContext context) throws Exception {
        ListStateDescriptor<byte[]> raw = new ListStateDescriptor<>("queries", BytePrimitiveArraySerializer.INSTANCE);
        state = new SimpleVersionedListState<>(context.getOperatorStateStore().getListState(raw),
                                               new QueryTask.QueueSerializer());
        tasks = new ArrayDeque<>();
        state.get().forEach(tasks::addAll);
    }

    @Override
    public void open() {
        mailbox = getContainingTask().getMailboxExecutorFactory().createExecutor(config.getChainIndex());
        outputs = getContainingTask().getEnvironment().getAllWriters();
        hasTurnComing = new AtomicBoolean();
        scanners = new ScannerPool<>(settings, mapper, this::askForTurn, this::fail);
        tasks.forEach(scanners::submit);
        MetricGroup group = getMetricGroup().addGroup("nyala");
        group.gauge("bufferedRows", scanners::bufferedCount);
        group.gauge("waitingQueries", tasks::size);
    }

    @Override
    public void processElement(StreamRecord<QueryPlan> element) throws InterruptedException {
        hasHadInput = true;
        QueryPlan plan = element.getValue();
        TaskInfo reader = getRuntimeContext().getTaskInfo();
        if (plan.error != null) {
            if (reader.getIndexOfThisSubtask() == 0) report(plan.query, plan.error);
            return;
        }
        emitUntil(WAITING_QUERIES_MAX - 1);
        QueryTask task = new QueryTask(plan.query);
        for (int i = reader.getIndexOfThisSubtask(); i < plan.tokens.length;
             i += reader.getNumberOfParallelSubtasks()) {
            if (plan.tokens[i].length > 0)
                task.tablets.add(new QueryTask.Tablet(plan.tokens[i], new Cursor(new byte[0])));
        }
        tasks.add(task);
        scanners.submit(task);
    }

    /** The queries' event time says nothing of their rows'. */
    @Override
    public void processWatermark(Watermark watermark) {
    }

    @Override
    public void snapshotState(StateSnapshotContext context) throws Exception {
        state.update(List.of(tasks));
        rowsInInterval = 0;
        askForTurn();
    }

    @Override
    public void endInput() throws InterruptedException {
        emitUntil(0);
        output.emitWatermark(Watermark.MAX_WATERMARK);
    }

    @Override
    public void close() throws Exception {
        if (scanners != null) scanners.close();
        super.close();
    }

    /** No barrier can arrive while this waits, so the cap on an interval's rows does not apply. */
    private void emitUntil(int taskCount) throws InterruptedException {
        if (tasks.size() <= taskCount) return;
        isInputBlocked = true;
        askForTurn();
        while (tasks.size() > taskCount) mailbox.yield();
        isInputBlocked = false;
    }

    private void askForTurn() {
        if (hasTurnComing.get() || hasTurnComing.getAndSet(true)) return;
        try {
            mailbox.execute(this::takeTurn, "emit the rows of queries");
        } catch (RejectedExecutionException closed) {
            LOG.debug("The task has ended", closed);
        }
    }

    private void fail(Throwable failure) {
        getContainingTask().handleAsyncException("Cannot read table '" + settings.address().table() + "'", failure);
    }

    /** Gives way to input, where a barrier may be, and never blocks on an output that is full. */
    private void takeTurn() throws Exception {
        hasTurnComing.set(false);
        long endNs = System.nanoTime() + (hasHadInput ? 0 : TURN_NS);
        hasHadInput = false;
        while (System.nanoTime() - endNs < 0) {
            if (rowsInInterval >= settings.rowsPerInterval() && !isInputBlocked || awaitsOutput()) return;
            Scanned<T> scanned = scanners.poll();
            if (scanned == null) return;
            emit(scanned);
        }
        askForTurn();
    }

    private boolean awaitsOutput() {
        for (AvailabilityProvider writer : outputs) {
            if (writer.isApproximatelyAvailable() || writer.isAvailable()) continue;
            hasTurnComing.set(true);
            writer.getAvailableFuture().thenRun(() -> {
                hasTurnComing.set(false);
                askForTurn();
            });
            return true;
        }
        return false;
    }

    private void emit(Scanned<T> scanned) throws Exception {
        QueryTask task = tasks.getFirst();
        if (scanned instanceof Scanned.Found<T> found) {
            output.collect(new StreamRecord<>(Either.Right(found.row())));
            if (settings.isInKeyOrder()) found.tablet().cursor().moveTo(found.projection(), found.cells());
            rowsInInterval++;
        } else if (scanned instanceof Scanned.TabletEnd<T> end) {
            task.tablets.remove(end.tablet());
        } else if (scanned instanceof Scanned.Start<T> start) {
            if (!task.hasStarted) emitControl(QueryControl.Kind.START, task, start.message());
            task.hasStarted = true;
        } else if (scanned instanceof Scanned.End<T> end) {
            if (end.error() != null) report(task.query, end.error());
            emitControl(end.error() == null ? QueryControl.Kind.END : QueryControl.Kind.FAILED, task, end.message());
            tasks.removeFirst();
        }
    }

    private void emitControl(QueryControl.Kind kind, QueryTask task, String message) throws Exception {
        TaskInfo reader = getRuntimeContext().getTaskInfo();
        QueryControl control = new QueryControl(kind, task.query, message, reader.getIndexOfThisSubtask(),
                                                reader.getNumberOfParallelSubtasks());
        output.collect(new StreamRecord<>(Either.Left(controls.map(control))));
    }

    private void report(String query, String reason) {
        LOG.warn("A query on '{}' is bad: {}", settings.address().table(), reason);
        output.collect(QueryResults.ERRORS, new StreamRecord<>(new QueryError(query, reason)));
    }
}
