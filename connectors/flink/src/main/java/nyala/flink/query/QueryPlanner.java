package nyala.flink.query;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import nyala.flink.client.FeedClient;
import nyala.flink.client.TableAddress;
import nyala.flink.client.Timestamps;
import nyala.flink.row.Values;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.streaming.api.functions.async.ResultFuture;
import org.apache.flink.streaming.api.functions.async.RichAsyncFunction;
import org.apache.flink.util.concurrent.ExecutorThreadFactory;
import org.apache.flink.util.function.FunctionUtils;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduScanToken;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.Partition;

/** Checks each query and lists its tablets, off the task thread. One planner serves all readers, so that they agree. */
final class QueryPlanner extends RichAsyncFunction<String, QueryPlan> {
    private static final long serialVersionUID = 1L;

    private final TableAddress address;
    private transient ExecutorService thread;
    private transient FeedClient feed;

    QueryPlanner(TableAddress address) {
        this.address = address;
    }

    @Override
    public void open(OpenContext context) {
        thread = Executors.newSingleThreadExecutor(new ExecutorThreadFactory("nyala-query-planner"));
        feed = new FeedClient(address);
    }

    @Override
    public void asyncInvoke(String sql, ResultFuture<QueryPlan> result) {
        CompletableFuture.supplyAsync(FunctionUtils.uncheckedSupplier(() -> plan(sql)), thread)
            .whenComplete((plan, failure) -> {
                if (failure == null) result.complete(List.of(plan));
                else if (!thread.isShutdown()) result.completeExceptionally(failure); // Else close() interrupted it.
            });
    }

    @Override
    public void close() throws InterruptedException, KuduException {
        if (thread == null) return;
        thread.shutdownNow();
        try {
            thread.awaitTermination(address.timeout().toMillis(), TimeUnit.MILLISECONDS);
        } finally {
            feed.close();
        }
    }

    private QueryPlan plan(String sql) throws IOException {
        try {
            checkArgument(sql != null, "the query is null");
            return new QueryPlan(sql, null, tokensOf(QueryParser.parse(sql)));
        } catch (IllegalArgumentException bad) {
            return new QueryPlan(sql, String.valueOf(bad.getMessage()), new byte[0][]);
        }
    }

    private byte[][] tokensOf(Query query) throws IOException {
        checkArgument(query.table() == null || query.table().equalsIgnoreCase(address.table()),
                      "this source reads '%s', not '%s'", address.table(), query.table());
        if (query.snapshotMicros() != null) Timestamps.of(Values.fromMicros(query.snapshotMicros()));
        feed.refresh();
        KuduTable table = feed.client().openTable(address.table());
        query.toProjection(table.getSchema(), false);
        KuduScanToken.KuduScanTokenBuilder builder = feed.client().newScanTokenBuilder(table);
        for (Query.Condition condition : query.conditions())
            builder.addPredicate(condition.toPredicate(table.getSchema()));
        Map<Partition, byte[]> tokens = new TreeMap<>();
        for (KuduScanToken token : FeedClient.tokensOf(feed.client().newScanTokenBuilder(table)))
            tokens.put(token.getTablet().getPartition(), new byte[0]);
        for (KuduScanToken token : FeedClient.tokensOf(builder.includeTableMetadata(false)))
            tokens.put(token.getTablet().getPartition(), token.serialize());
        return tokens.values().toArray(byte[][] ::new);
    }
}
