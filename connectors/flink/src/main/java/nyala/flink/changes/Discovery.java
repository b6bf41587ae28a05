package nyala.flink.changes;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import nyala.flink.client.StateSerializer;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;

/**
 * The enumerator's state.
 *
 * @param tableId the companion's; empty until the tablets have been listed
 * @param listedAt a tablet that is not in {@code needs} has no change before this timestamp
 * @param needs for each tablet, a timestamp before which no restore will read it
 * @param pending the splits that no reader has
 */
public record Discovery(String tableId, long listedAt, Map<String, Long> needs, List<TabletSplit> pending) {
    static final Discovery NONE = new Discovery("", 0, Map.of(), List.of());

    static final class Serializer extends StateSerializer<Discovery> {
        private final TabletSplit.Serializer splits = new TabletSplit.Serializer();

        @Override
        protected void write(Discovery state, DataOutputView out) throws IOException {
            out.writeUTF(state.tableId);
            out.writeLong(state.listedAt);
            out.writeInt(state.needs.size());
            for (Map.Entry<String, Long> need : state.needs.entrySet()) {
                out.writeUTF(need.getKey());
                out.writeLong(need.getValue());
            }
            out.writeInt(state.pending.size());
            for (TabletSplit split : state.pending) splits.write(split, out);
        }

        @Override
        protected Discovery read(DataInputView in) throws IOException {
            Discovery state = new Discovery(in.readUTF(), in.readLong(), new HashMap<>(), new ArrayList<>());
            for (int left = in.readInt(); left > 0; left--) state.needs.put(in.readUTF(), in.readLong());
            for (int left = in.readInt(); left > 0; left--) state.pending.add(splits.read(in));
            return state;
        }
    }
}
