package nyala.flink.changes;

import java.io.IOException;
import nyala.flink.client.StateSerializer;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;

/**
 * A position in one tablet, which depends on no file and no replica.
 *
 * @param tableId the companion's
 * @param tabletId that of the companion's tablet
 * @param start the snapshot's timestamp, or else the first of the window. The tablet needs its history from here on
 * @param end the window's exclusive end. It equals {@code start} in a snapshot, and until a window is chosen
 * @param place that of the last row that was emitted of that snapshot or window; empty for none
 */
public record TabletSplit(String tableId, String tabletId, boolean isSnapshot, long start, long end, byte[] place)
    implements SourceSplit {
    static TabletSplit snapshot(String tableId, String tabletId, long timestamp) {
        return new TabletSplit(tableId, tabletId, true, timestamp, timestamp, new byte[0]);
    }

    static TabletSplit changes(String tableId, String tabletId, long start) {
        return new TabletSplit(tableId, tabletId, false, start, start, new byte[0]);
    }

    TabletSplit until(long newEnd) {
        return new TabletSplit(tableId, tabletId, false, start, newEnd, place);
    }

    TabletSplit after(byte[] newPlace) {
        return new TabletSplit(tableId, tabletId, isSnapshot, start, end, newPlace);
    }

    /** A snapshot at T has what happened before T, so the changes go on at T with no gap. */
    TabletSplit next() {
        return changes(tableId, tabletId, end);
    }

    @Override
    public String splitId() {
        return tabletId;
    }

    static final class Serializer extends StateSerializer<TabletSplit> {
        @Override
        protected void write(TabletSplit split, DataOutputView out) throws IOException {
            out.writeUTF(split.tableId);
            out.writeUTF(split.tabletId);
            out.writeBoolean(split.isSnapshot);
            out.writeLong(split.start);
            out.writeLong(split.end);
            writeBytes(split.place, out);
        }

        @Override
        protected TabletSplit read(DataInputView in) throws IOException {
            return new TabletSplit(in.readUTF(), in.readUTF(), in.readBoolean(), in.readLong(), in.readLong(),
                                   readBytes(in));
        }
    }
}
