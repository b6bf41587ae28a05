import static org.apache.kudu.client.KuduPredicate.ComparisonOp.GREATER_EQUAL;
import static org.apache.kudu.client.KuduPredicate.ComparisonOp.LESS;

import java.util.Map;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.client.*;

/** The program around the example of docs/changes.md, which takes the place of the comment below. */
class Window {
    public static void main(String[] arguments) throws Exception {
        try (KuduClient client = new KuduClient.KuduClientBuilder("127.0.0.1:7051").build()) {
            long position = Long.parseLong(arguments[0]);
            // The example
            for (RowResult row : scanner) System.out.println("change of item " + row.getLong("item"));
        }
    }
}
