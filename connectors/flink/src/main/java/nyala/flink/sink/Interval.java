package nyala.flink.sink;

import java.io.IOException;
import nyala.flink.client.StateSerializer;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;

/**
 * The writes of one subtask between two checkpoints.
 *
 * @param writer a name that the subtask makes up each time that it starts
 * @param number counts the writer's intervals from 1
 * @param writes as {@link WriteEncoder} gives them
 */
record Interval(String writer, long number, byte[] writes) {
    static final class Serializer extends StateSerializer<Interval> {
        @Override
        protected void write(Interval interval, DataOutputView out) throws IOException {
            out.writeUTF(interval.writer);
            out.writeLong(interval.number);
            writeBytes(interval.writes, out);
        }

        @Override
        protected Interval read(DataInputView in) throws IOException {
            return new Interval(in.readUTF(), in.readLong(), readBytes(in));
        }
    }
}
