package nyala.flink.row;

import java.io.IOException;
import java.math.BigDecimal;
import java.time.LocalDate;
import java.util.List;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.types.StringValue;
import org.apache.kudu.Type;

/** A cell as bytes: a tag, which is 0 for NULL, and then the value. */
public final class CellCodec {
    /** A tag is a position here, plus one. Add only to the end. */
    private static final List<Type> TYPES =
        List.of(Type.BOOL, Type.INT8, Type.INT16, Type.INT32, Type.INT64, Type.FLOAT, Type.DOUBLE, Type.DECIMAL,
                Type.STRING, Type.BINARY, Type.DATE, Type.UNIXTIME_MICROS);
    private static final List<Class<?>> CLASSES = TYPES.stream().<Class<?>>map(Cells::classOf).toList();

    private CellCodec() {
    }

    /** The cells are as a table or {@link Cells#fit} gives them. Their names are not written. */
    public static void writeCells(NamedRow row, DataOutputView out) throws IOException {
        for (int i = 0; i < row.columns().size(); i++) write(row.get(i), out);
    }

    public static NamedRow readCells(Columns columns, DataInputView in) throws IOException {
        Object[] cells = new Object[columns.size()];
        for (int i = 0; i < cells.length; i++) cells[i] = read(in);
        return new NamedRow(columns, cells);
    }

    private static void write(Object cell, DataOutputView out) throws IOException {
        int tag = cell == null ? 0 : CLASSES.indexOf(cell.getClass()) + 1;
        out.writeByte(tag);
        if (cell == null) return;
        switch (TYPES.get(tag - 1)) {
            case BOOL -> out.writeBoolean((Boolean)cell);
            case INT8 -> out.writeByte((Byte)cell);
            case INT16 -> out.writeShort((Short)cell);
            case INT32 -> out.writeInt((Integer)cell);
            case INT64 -> out.writeLong((Long)cell);
            case FLOAT -> out.writeInt(Float.floatToRawIntBits((Float)cell));
            case DOUBLE -> out.writeLong(Double.doubleToRawLongBits((Double)cell));
            case DECIMAL, STRING, VARCHAR -> StringValue.writeString(cell.toString(), out);
            case BINARY -> BytePrimitiveArraySerializer.INSTANCE.serialize((byte[])cell, out);
            case DATE -> out.writeInt((int)((LocalDate)cell).toEpochDay());
            case UNIXTIME_MICROS -> out.writeLong((Long)Values.convert(cell, Long.class));
        }
    }

    private static Object read(DataInputView in) throws IOException {
        int tag = in.readUnsignedByte();
        if (tag == 0) return null;
        return switch (TYPES.get(tag - 1)) {
            case BOOL -> in.readBoolean();
            case INT8 -> in.readByte();
            case INT16 -> in.readShort();
            case INT32 -> in.readInt();
            case INT64 -> in.readLong();
            case FLOAT -> Float.intBitsToFloat(in.readInt());
            case DOUBLE -> Double.longBitsToDouble(in.readLong());
            case DECIMAL -> new BigDecimal(StringValue.readString(in));
            case STRING, VARCHAR -> StringValue.readString(in);
            case BINARY -> BytePrimitiveArraySerializer.INSTANCE.deserialize(in);
            case DATE -> LocalDate.ofEpochDay(in.readInt());
            case UNIXTIME_MICROS -> Values.fromMicros(in.readLong());
        };
    }
}
