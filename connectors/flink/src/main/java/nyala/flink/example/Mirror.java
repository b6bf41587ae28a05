package nyala.flink.example;

import nyala.flink.changes.Change;
import nyala.flink.changes.ChangeSource;
import nyala.flink.client.TableAddress;
import nyala.flink.sink.TableSink;
import nyala.flink.sink.Write;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * Keeps one table equal to another that has the same columns, also as both gain more.
 *
 * <pre>flink run -c nyala.flink.example.Mirror nyala-flink.jar MASTERS FROM_TABLE TO_TABLE</pre>
 */
public final class Mirror {
    private Mirror() {
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length != 3) throw new IllegalArgumentException("Usage: Mirror MASTERS FROM_TABLE TO_TABLE");
        StreamExecutionEnvironment environment = StreamExecutionEnvironment.getExecutionEnvironment();
        environment.enableCheckpointing(1000);
        TableAddress from = TableAddress.of(arguments[0], arguments[1]);
        TableAddress to = TableAddress.of(arguments[0], arguments[2]);

        // A key's changes come from one reader, and with no shuffle between they reach one writer in their order.
        String consumer = "mirror-" + to.table().replaceAll("[^\\w.-]", "_");
        ChangeSource<Change> source = ChangeSource.builder(from).consumer(consumer).build();
        environment.fromSource(source, WatermarkStrategy.noWatermarks(), "Changes of " + from.table())
            .uid("changes")
            .sinkTo(TableSink.builder(to, Mirror::toWrite).build())
            .uid("mirror");
        environment.executeAsync("Mirror " + from.table() + " into " + to.table());
    }

    public static Write toWrite(Change change) {
        return change.kind() == Change.Kind.DELETE ? Write.delete(change.before()) : Write.upsert(change.after());
    }
}
