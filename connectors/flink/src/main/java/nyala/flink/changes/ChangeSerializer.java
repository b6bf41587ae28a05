package nyala.flink.changes;

import java.io.IOException;
import nyala.flink.row.CellCodec;
import nyala.flink.row.Columns;
import nyala.flink.row.NamedRow;
import org.apache.flink.api.common.typeutils.SimpleTypeSerializerSnapshot;
import org.apache.flink.api.common.typeutils.TypeSerializerSnapshot;
import org.apache.flink.api.common.typeutils.base.TypeSerializerSingleton;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;

/** A change's kind and timestamp, its columns' names, and then the cells of the rows that its kind has. */
final class ChangeSerializer extends TypeSerializerSingleton<Change> {
    private static final long serialVersionUID = 1L;
    private static final Change.Kind[] KINDS = Change.Kind.values();

    public static final class Snapshot extends SimpleTypeSerializerSnapshot<Change> {
        public Snapshot() {
            super(ChangeSerializer::new);
        }
    }

    @Override
    public void serialize(Change change, DataOutputView out) throws IOException {
        out.writeByte(change.kind().ordinal());
        out.writeLong(change.timestamp());
        change.row().columns().write(out);
        if (change.before() != null) CellCodec.writeCells(change.before(), out);
        if (change.after() != null) CellCodec.writeCells(change.after(), out);
    }

    @Override
    public Change deserialize(DataInputView in) throws IOException {
        Change.Kind kind = KINDS[in.readByte()];
        long timestamp = in.readLong();
        Columns columns = Columns.read(in);
        boolean hasBefore = kind == Change.Kind.UPDATE || kind == Change.Kind.DELETE;
        NamedRow before = hasBefore ? CellCodec.readCells(columns, in) : null;
        NamedRow after = kind == Change.Kind.DELETE ? null : CellCodec.readCells(columns, in);
        return new Change(kind, timestamp, before, after);
    }

    @Override
    public Change deserialize(Change reuse, DataInputView in) throws IOException {
        return deserialize(in);
    }

    @Override
    public void copy(DataInputView in, DataOutputView out) throws IOException {
        serialize(deserialize(in), out);
    }

    @Override
    public Change copy(Change change) {
        return change;
    }

    @Override
    public Change copy(Change change, Change reuse) {
        return change;
    }

    @Override
    public boolean isImmutableType() {
        return true;
    }

    @Override
    public Change createInstance() {
        return null;
    }

    @Override
    public int getLength() {
        return -1;
    }

    @Override
    public TypeSerializerSnapshot<Change> snapshotConfiguration() {
        return new Snapshot();
    }
}
