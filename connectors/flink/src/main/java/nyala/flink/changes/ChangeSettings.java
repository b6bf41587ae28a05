package nyala.flink.changes;

import java.io.IOException;
import java.io.Serializable;
import java.time.Duration;
import java.util.List;
import nyala.flink.client.FeedClient;
import nyala.flink.client.TableAddress;
import nyala.flink.client.TableCheck;
import org.apache.flink.runtime.execution.SuppressRestartsException;

/** {@link ChangeSource.Builder} explains these. The consumer, the columns and the check may be null. */
record ChangeSettings(TableAddress address, String consumer, List<String> columns, Start start, long fromTimestamp,
                      Duration pollInterval, boolean resnapshotsOnExpiry, TableCheck check) implements Serializable {
    enum Start { EARLIEST, SNAPSHOT_ONLY, NOW, TIMESTAMP }

    boolean isBounded() {
        return start == Start.SNAPSHOT_ONLY;
    }

    /** Else the tablets of a table that has lost its name would pass for dropped ranges. */
    void checkSameTable(String tableId, FeedClient.View view) {
        if (tableId.equals(view.changes().getTableId())) return;
        throw new SuppressRestartsException(
            new IOException("'" + address.table() + "' is now another table. Start the job without its state."));
    }
}
