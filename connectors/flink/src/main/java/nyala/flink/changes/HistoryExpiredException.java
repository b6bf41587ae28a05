package nyala.flink.changes;

import java.io.IOException;
import nyala.flink.client.Timestamps;
import org.apache.flink.runtime.throwable.ThrowableAnnotation;
import org.apache.flink.runtime.throwable.ThrowableType;
import org.apache.kudu.client.KuduException;

/** The source's position is older than the table's history. No restart can mend that, so Flink tries none. */
@ThrowableAnnotation(ThrowableType.NonRecoverableError)
public final class HistoryExpiredException extends IOException {
    private static final long serialVersionUID = 1L;

    /** The cause is not chained: it cannot be serialized, and the job manager must get this very class. */
    HistoryExpiredException(String table, long position, KuduException cause) {
        super("The changes of table '" + table + "' since " + Timestamps.toInstant(position) + " (position " +
              position + ") are gone. Start the job without its state, or let it read the table anew with "
              + "resnapshotOnExpiry(true), in SQL 'scan.on-expiry' = 'resnapshot'. The server says: " +
              cause.getMessage());
    }

    /** The server has one text for a window of changes, and one for a snapshot. */
    static boolean isExpiry(KuduException failure) {
        String message = String.valueOf(failure.getMessage());
        return message.contains("history has expired") || message.contains("older than the history");
    }
}
