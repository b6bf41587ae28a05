package nyala.flink.query;

import java.io.Serializable;
import nyala.flink.client.TableAddress;

/** {@link QuerySource.Builder} explains these. */
record QuerySettings(TableAddress address, boolean hasConsistentOrder, boolean isFaultTolerant, int scannerThreads,
                     int bufferRows, long rowsPerInterval) implements Serializable {
    /** Only a scan in key order can go on after a key, on another replica or after a restore. */
    boolean isInKeyOrder() {
        return hasConsistentOrder || isFaultTolerant;
    }
}
