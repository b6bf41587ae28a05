package nyala.flink.client;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.io.Serializable;
import java.time.Duration;
import org.apache.kudu.client.KuduClient;

/**
 * A table, and how to reach it.
 *
 * @param masters {@code HOST:PORT,...}
 * @param timeout how long the client retries one call, for instance while a leader is elected
 */
public record TableAddress(String masters, String table, Duration timeout) implements Serializable {
    public static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(60);

    public TableAddress {
        masters = masters.replaceFirst("^kudu://", "");
        checkArgument(!masters.isBlank(), "name at least one master, as HOST:PORT");
        checkArgument(!table.isEmpty(), "name a table");
        checkArgument(timeout.toMillis() > 0, "the timeout must be at least 1 ms");
    }

    public static TableAddress of(String masters, String table) {
        return new TableAddress(masters, table, DEFAULT_TIMEOUT);
    }

    public TableAddress withTimeout(Duration newTimeout) {
        return new TableAddress(masters, table, newTimeout);
    }

    /** The caller closes it. */
    public KuduClient connect() {
        return new KuduClient.KuduClientBuilder(masters)
            .defaultAdminOperationTimeoutMs(timeout.toMillis())
            .defaultOperationTimeoutMs(timeout.toMillis())
            .workerCount(1)
            .build();
    }

    /** The name of the companion that holds the table's changes. */
    public String changes() {
        return table + "$changes";
    }
}
