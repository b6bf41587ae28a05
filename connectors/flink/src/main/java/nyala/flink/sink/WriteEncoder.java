package nyala.flink.sink;

import java.io.IOException;
import nyala.flink.row.CellCodec;
import nyala.flink.row.Columns;
import org.apache.flink.core.memory.DataOutputSerializer;

/**
 * Resolved writes in a checkpoint. Each is its kind, its consistency, its timestamp if it has one, its columns' names
 * unless they are those of the write before, and its cells.
 */
final class WriteEncoder {
    private final DataOutputSerializer out = new DataOutputSerializer(4096);
    private Columns columns;

    void add(Write write) throws IOException {
        out.writeByte(write.kind().ordinal());
        out.writeByte(write.consistency().ordinal());
        out.writeBoolean(write.propagatedTimestamp() != 0);
        if (write.propagatedTimestamp() != 0) out.writeLong(write.propagatedTimestamp());
        boolean hasNames = !write.fields().columns().equals(columns);
        out.writeBoolean(hasNames);
        if (hasNames) {
            columns = write.fields().columns();
            columns.write(out);
        }
        CellCodec.writeCells(write.fields(), out);
    }

    int sizeBytes() {
        return out.length();
    }

    byte[] toBytes() {
        return out.getCopyOfBuffer();
    }
}
