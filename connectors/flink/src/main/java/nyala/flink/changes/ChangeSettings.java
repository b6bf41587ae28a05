package nyala.flink.changes;

import java.io.Serializable;
import java.time.Duration;
import java.util.List;
import nyala.flink.client.TableAddress;
import nyala.flink.client.TableCheck;

/** {@link ChangeSource.Builder} explains these. The consumer, the columns and the check may be null. */
record ChangeSettings(TableAddress address, String consumer, List<String> columns, Start start, long fromTimestamp,
                      Duration pollInterval, boolean resnapshotsOnExpiry, TableCheck check) implements Serializable {
    enum Start { EARLIEST, SNAPSHOT_ONLY, NOW, TIMESTAMP }

    boolean isBounded() {
        return start == Start.SNAPSHOT_ONLY;
    }
}
