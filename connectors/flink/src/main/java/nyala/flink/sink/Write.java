package nyala.flink.sink;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.util.List;
import java.util.Set;
import nyala.flink.row.Fields;
import nyala.flink.row.NamedRow;

/**
 * What the sink does for one record. The factories take a POJO, a Java record, a Map, a Row with names or a NamedRow,
 * and read its fields at once.
 *
 * @param untouched columns to leave alone, though there are fields for them
 * @param propagatedTimestamp the write is stamped later than this; 0 for none
 */
public record Write(Kind kind, NamedRow fields, Set<String> untouched, long propagatedTimestamp,
                    Consistency consistency) {
    /** Checkpoints hold the positions of these constants, and of Consistency's. */
    public enum Kind { INSERT, UPSERT, UPDATE, DELETE }

    /** Kudu's external consistency modes. A COMMIT_WAIT write is sent by itself, and waits out the clock's error. */
    public enum Consistency { CLIENT_PROPAGATED, COMMIT_WAIT }

    public static Write of(Kind kind, Object fields) {
        return new Write(kind, Fields.of(fields), Set.of(), 0, Consistency.CLIENT_PROPAGATED);
    }

    public static Write insert(Object fields) {
        return of(Kind.INSERT, fields);
    }

    public static Write upsert(Object fields) {
        return of(Kind.UPSERT, fields);
    }

    public static Write update(Object fields) {
        return of(Kind.UPDATE, fields);
    }

    /** Only the key is sent. */
    public static Write delete(Object fields) {
        return of(Kind.DELETE, fields);
    }

    public Write leaving(String... columns) {
        return new Write(kind, fields, Set.copyOf(List.of(columns)), propagatedTimestamp, consistency);
    }

    public Write after(long timestamp) {
        checkArgument(timestamp >= 0, "a timestamp cannot be negative");
        return new Write(kind, fields, untouched, timestamp, consistency);
    }

    public Write with(Consistency mode) {
        return new Write(kind, fields, untouched, propagatedTimestamp, mode);
    }

    /** Roughly, for limits on batches. */
    long sizeBytes() {
        long size = 0;
        for (int i = 0; i < fields.columns().size(); i++) {
            Object value = fields.get(i);
            size += 16;
            if (value instanceof String text) size += 3L * text.length();
            if (value instanceof byte[] bytes) size += bytes.length;
        }
        return size;
    }
}
