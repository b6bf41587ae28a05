package nyala.flink.query;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import nyala.flink.client.Cursor;
import nyala.flink.client.StateSerializer;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.types.StringValue;

/** One reader's share of a query, as far as it has been emitted. Only the task thread changes it. */
final class QueryTask {
    final String query;
    /** Those that are not finished. */
    final List<Tablet> tablets = new ArrayList<>();
    boolean hasStarted;

    /** {@code cursor} stays before the first row unless the scan is in key order. */
    record Tablet(byte[] token, Cursor cursor) {
    }

    QueryTask(String query) {
        this.query = query;
    }

    /** A reader's tasks are one piece of state, so that they stay in order when the job is rescaled. */
    static final class QueueSerializer extends StateSerializer<Collection<QueryTask>> {
        @Override
        protected void write(Collection<QueryTask> tasks, DataOutputView out) throws IOException {
            out.writeInt(tasks.size());
            for (QueryTask task : tasks) {
                StringValue.writeString(task.query, out);
                out.writeBoolean(task.hasStarted);
                out.writeInt(task.tablets.size());
                for (Tablet tablet : task.tablets) {
                    writeBytes(tablet.token, out);
                    writeBytes(tablet.cursor.place(), out);
                }
            }
        }

        @Override
        protected Collection<QueryTask> read(DataInputView in) throws IOException {
            List<QueryTask> tasks = new ArrayList<>();
            for (int tasksLeft = in.readInt(); tasksLeft > 0; tasksLeft--) {
                QueryTask task = new QueryTask(StringValue.readString(in));
                task.hasStarted = in.readBoolean();
                for (int left = in.readInt(); left > 0; left--)
                    task.tablets.add(new Tablet(readBytes(in), new Cursor(readBytes(in))));
                tasks.add(task);
            }
            return tasks;
        }
    }
}
