import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.Schema;
import org.apache.kudu.Type;
import org.apache.kudu.client.CreateTableOptions;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.PartialRow;

/** Usage: YcsbBench kudu|nyala FOLDER PROGRAM RECORDS OPERATIONS. Gives ycsb.c a server, and passes its lines on. */
final class YcsbBench {
    private static final int FIELDS = 10;
    private static final int BLOCK_BYTES = 8192;

    private YcsbBench() {
    }

    public static void main(String[] arguments) throws Exception {
        Path folder = Path.of(arguments[1]);
        try (Server server = arguments[0].equals("kudu") ? Server.kudu(folder, "--log_force_fsync_all=true")
                                                         : Server.nyala(folder)) {
            createTable(server.start());
            String target = "kudu://" + server.master;
            run(arguments[2], target, arguments[3]);
            double cpuAtStart = Meter.settle(server);
            run(arguments[2], target, arguments[3], "ABCDEF", arguments[4]);
            System.out.printf(Locale.ROOT, "{\"work\": \"all\", \"cpu\": %f}%n", Meter.settle(server) - cpuAtStart);
        }
    }

    /** Four ranges of keys, so that a scan reads one tablet. Random text gains nothing from an encoding. */
    private static void createTable(Server server) throws KuduException {
        List<ColumnSchema> columns = new ArrayList<>();
        for (int i = 0; i <= FIELDS; i++) {
            var column = new ColumnSchema.ColumnSchemaBuilder(i == 0 ? "ycsb_key" : "field" + (i - 1), Type.STRING);
            column.key(i == 0).encoding(ColumnSchema.Encoding.PLAIN_ENCODING).desiredBlockSize(BLOCK_BYTES);
            columns.add(column.build());
        }
        Schema schema = new Schema(columns);
        var options = new CreateTableOptions().setRangePartitionColumns(List.of("ycsb_key")).setNumReplicas(1);
        for (String split : List.of("user4", "user8", "userc")) {
            PartialRow row = schema.newPartialRow();
            row.addString(0, split);
            options.addSplitRow(row);
        }
        server.client().createTable("usertable", schema, options);
    }

    private static void run(String... command) throws IOException, InterruptedException {
        int status = new ProcessBuilder(command).inheritIO().start().waitFor();
        if (status != 0) throw new IOException(String.join(" ", command) + " ended with status " + status);
    }
}
