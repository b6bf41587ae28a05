package nyala.flink.sink;

import java.io.IOException;
import java.util.Set;
import nyala.flink.row.CellCodec;
import nyala.flink.row.Columns;
import org.apache.flink.core.memory.DataInputDeserializer;

/** Reads what {@link WriteEncoder} wrote. */
final class WriteDecoder {
    private static final Write.Kind[] KINDS = Write.Kind.values();
    private static final Write.Consistency[] CONSISTENCIES = Write.Consistency.values();

    private final DataInputDeserializer in;
    private Columns columns;

    WriteDecoder(byte[] bytes) {
        in = new DataInputDeserializer(bytes);
    }

    boolean hasNext() {
        return in.available() > 0;
    }

    Write next() throws IOException {
        Write.Kind kind = KINDS[in.readByte()];
        Write.Consistency consistency = CONSISTENCIES[in.readByte()];
        long timestamp = in.readBoolean() ? in.readLong() : 0;
        if (in.readBoolean()) columns = Columns.read(in);
        return new Write(kind, CellCodec.readCells(columns, in), Set.of(), timestamp, consistency);
    }
}
