package nyala.flink.sink;

import java.io.Serializable;
import java.time.Duration;
import java.util.Map;
import nyala.flink.client.TableAddress;
import nyala.flink.client.TableCheck;

/** {@link TableSink.Builder} explains these. The check and the reconciler may be null. */
record SinkSettings(TableAddress address, Map<String, String> fieldsByColumn, int batchRows, Duration flushInterval,
                    boolean failsOnConflict, TableCheck check, Reconciler reconciler, String progressTable,
                    long intervalBytesMax) implements Serializable {
    SinkSettings withoutOverrides() {
        return new SinkSettings(address, Map.of(), batchRows, flushInterval, failsOnConflict, check, reconciler,
                                progressTable, intervalBytesMax);
    }
}
