package nyala.flink.testing;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduSession;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.Operation;
import org.apache.kudu.client.OperationResponse;
import org.apache.kudu.client.SessionConfiguration.FlushMode;

/** Writes random batches to a table of (id INT, v BIGINT), and knows what it must hold. Every write changes its row. */
public final class Churn {
    private final KuduTable table;
    private final KuduSession session;
    private final Random random = new Random(1);
    private final Map<Integer, Long> rows = new HashMap<>();
    private long version;

    public Churn(Nyala nyala, String name) throws KuduException {
        table = nyala.client().openTable(name);
        session = nyala.client().newSession();
        session.setFlushMode(FlushMode.MANUAL_FLUSH);
        session.setMutationBufferSpace(1 << 20, -1);
    }

    /** One commit that upserts these keys. */
    public void upsert(int from, int until) throws KuduException {
        for (int id = from; id < until; id++) add(id, false);
        flush();
    }

    /** One commit of inserts, updates and deletes at keys below {@code keyCount}. */
    public void scatter(int count, int keyCount) throws KuduException {
        for (int i = 0; i < count; i++) {
            int id = random.nextInt(keyCount);
            add(id, rows.containsKey(id) && random.nextInt(4) == 0);
        }
        flush();
    }

    /** In the form of {@link Nyala#rows}. */
    public List<String> rows() {
        return rows.entrySet().stream().map(row -> row.getKey() + "," + row.getValue()).sorted().toList();
    }

    private void add(int id, boolean isDelete) throws KuduException {
        Operation operation = isDelete ? table.newDelete() : table.newUpsert();
        operation.getRow().addInt("id", id);
        if (isDelete) {
            rows.remove(id);
        } else {
            rows.put(id, ++version);
            operation.getRow().addLong("v", version);
        }
        session.apply(operation);
    }

    private void flush() throws KuduException {
        assertThat(OperationResponse.collectErrors(session.flush())).isEmpty();
    }
}
