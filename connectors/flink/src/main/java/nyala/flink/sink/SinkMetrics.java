package nyala.flink.sink;

import java.util.EnumMap;
import java.util.Locale;
import java.util.Map;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.MetricGroup;
import org.apache.kudu.client.Statistics;
import org.apache.kudu.client.Statistics.Statistic;

/** Counters under "nyala", and under "nyala.lastInterval" what each gained between the last two checkpoints. */
final class SinkMetrics {
    private final Map<Write.Kind, Metric> byKind = new EnumMap<>(Write.Kind.class);
    private final Map<Statistic, Metric> ofClient = new EnumMap<>(Statistic.class);
    private final Statistics statistics;

    SinkMetrics(MetricGroup parent, Statistics statistics) {
        this.statistics = statistics;
        MetricGroup group = parent.addGroup("nyala");
        for (Write.Kind kind : Write.Kind.values())
            byKind.put(kind, new Metric(group, kind.name().toLowerCase(Locale.ROOT) + "s"));
        ofClient.put(Statistic.BYTES_WRITTEN, new Metric(group, "bytesWritten"));
        ofClient.put(Statistic.WRITE_OPS, new Metric(group, "writeOperations"));
        ofClient.put(Statistic.WRITE_RPCS, new Metric(group, "writeRpcs"));
        ofClient.put(Statistic.OPS_ERRORS, new Metric(group, "operationErrors"));
        ofClient.put(Statistic.RPC_ERRORS, new Metric(group, "rpcErrors"));
    }

    void count(Write.Kind kind) {
        byKind.get(kind).total.inc();
    }

    /** Takes over the client's figures. */
    void update() {
        ofClient.forEach((statistic, metric) -> metric.set(statistics.getClientStatistic(statistic)));
    }

    void endInterval() {
        byKind.values().forEach(Metric::endInterval);
        ofClient.values().forEach(Metric::endInterval);
    }

    private static final class Metric {
        private final Counter total;
        private long beforeInterval;
        private volatile long lastInterval;

        Metric(MetricGroup group, String name) {
            total = group.counter(name);
            group.addGroup("lastInterval").gauge(name, () -> lastInterval);
        }

        void set(long count) {
            total.inc(count - total.getCount());
        }

        void endInterval() {
            lastInterval = total.getCount() - beforeInterval;
            beforeInterval = total.getCount();
        }
    }
}
