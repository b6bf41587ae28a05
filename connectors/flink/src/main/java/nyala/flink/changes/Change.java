package nyala.flink.changes;

import nyala.flink.row.NamedRow;
import org.apache.flink.api.common.typeinfo.TypeInfo;

/**
 * What happened to one row. The rows have the columns that the table had when they were read.
 *
 * @param timestamp of the commit, or for {@link Kind#SNAPSHOT} of the snapshot; see {@link Timestamps}
 * @param before null but for an update or a delete
 * @param after null for a delete
 */
@TypeInfo(ChangeType.Factory.class)
public record Change(Kind kind, long timestamp, NamedRow before, NamedRow after) {
    /** SNAPSHOT is a row that existed already when the source started. The positions are serialized. */
    public enum Kind { SNAPSHOT, INSERT, UPDATE, DELETE }

    /** The row as it is now, or as it was when it was deleted. */
    public NamedRow row() {
        return after != null ? after : before;
    }
}
