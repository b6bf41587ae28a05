import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import org.apache.kudu.ColumnSchema;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.KuduSession;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.Operation;
import org.apache.kudu.client.OperationResponse;
import org.apache.kudu.client.RowResult;
import org.apache.kudu.client.SessionConfiguration.FlushMode;
import org.apache.kudu.client.Status;

/** Calls of the stock client, with their results as text. */
final class Calls {
    private Calls() {
    }

    /** The name of the code. Messages are each server's own. */
    static String code(Status status) {
        return status.toString().split(":")[0];
    }

    /** Writes one batch, and returns "OK" or an error's code for each operation. */
    static List<String> write(KuduClient client, List<Operation> operations) throws KuduException {
        KuduSession session = client.newSession();
        session.setFlushMode(FlushMode.MANUAL_FLUSH);
        session.setMutationBufferSpace(operations.size());
        for (Operation operation : operations) session.apply(operation);
        List<OperationResponse> responses = session.flush();
        session.close();
        if (responses.size() != operations.size()) throw new AssertionError("operations went unanswered");
        Map<Operation, String> errors = new IdentityHashMap<>();
        for (OperationResponse response : responses) {
            if (!response.hasRowError()) continue;
            errors.put(response.getRowError().getOperation(), code(response.getRowError().getErrorStatus()));
        }
        return operations.stream().map(operation -> errors.getOrDefault(operation, "OK")).toList();
    }

    /** The rows that the scanner has left, in the order they come. */
    static List<String> rows(KuduTable table, KuduScanner scanner) throws KuduException {
        List<String> keys = table.getSchema().getPrimaryKeyColumns().stream().map(ColumnSchema::getName).toList();
        List<String> rows = new ArrayList<>();
        while (scanner.hasMoreRows()) {
            for (RowResult row : scanner.nextRows()) rows.add(Values.row(row, keys));
        }
        return rows;
    }

    static List<String> sorted(List<String> lines) {
        List<String> copy = new ArrayList<>(lines);
        Collections.sort(copy);
        return copy;
    }

    /** A snapshot at this time holds every write that the client has made. */
    static long now(KuduClient client) {
        return client.getLastPropagatedTimestamp() + 1;
    }
}
