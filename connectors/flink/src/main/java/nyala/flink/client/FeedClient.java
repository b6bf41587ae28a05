package nyala.flink.client;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduScanToken;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.LocatedTablet;

/**
 * A client that knows a table's present tablets. Kudu's client remembers a dropped tablet for minutes, and would read
 * it in place of one that has been added since, so this connects anew whenever the table's ranges have changed.
 */
public final class FeedClient implements AutoCloseable {
    private static final String NOW = "nyala.feed.now";
    private static final String RANGES = "nyala.feed.ranges";

    private final TableAddress address;
    private KuduClient client;
    private String ranges;
    private List<LocatedTablet> tablets;

    /**
     * What one answer of the master said.
     *
     * @param now a timestamp at which a window may end: a tablet that is not listed has no change below it
     * @param tablets the companion's, in the order of their partitions
     */
    public record View(KuduTable changes, long now, List<LocatedTablet> tablets) {
        public List<String> tabletIds() {
            return tablets.stream().map(FeedClient::idOf).toList();
        }
    }

    /** Connects at the first {@link #refresh}. */
    public FeedClient(TableAddress address) {
        this.address = address;
    }

    public static String idOf(LocatedTablet tablet) {
        return new String(tablet.getTabletId(), StandardCharsets.UTF_8);
    }

    /** Valid until the next {@link #refresh}, as are its tables and scanners. */
    public KuduClient client() {
        return client;
    }

    public View refresh() throws IOException {
        if (client != null) {
            KuduTable changes = openChanges();
            if (changes.getExtraConfig().get(RANGES).equals(ranges)) return viewOf(changes);
            close();
        }
        client = address.connect();
        KuduTable changes = openChanges();
        tablets = tokensOf(client.newScanTokenBuilder(changes)).stream().map(KuduScanToken::getTablet).toList();
        ranges = changes.getExtraConfig().get(RANGES);
        return viewOf(changes);
    }

    /** Tokens that say only which tablet to read, and not where it is. */
    public static List<KuduScanToken> tokensOf(KuduScanToken.KuduScanTokenBuilder builder) throws IOException {
        try {
            return builder.setProjectedColumnNames(List.of()).includeTabletMetadata(false).build();
        } catch (RuntimeException wrapped) {
            if (wrapped.getCause() instanceof IOException cause) throw cause;
            throw wrapped;
        }
    }

    @Override
    public void close() throws KuduException {
        KuduClient closing = client;
        client = null;
        ranges = null;
        if (closing != null) closing.close();
    }

    private KuduTable openChanges() throws IOException {
        KuduTable changes = client.openTable(address.changes());
        if (changes.getExtraConfig().keySet().containsAll(List.of(NOW, RANGES))) return changes;
        throw new IOException("'" + address.changes() + "' is not a change feed: is " + address.masters() + " Nyala?");
    }

    private View viewOf(KuduTable changes) {
        return new View(changes, Long.parseLong(changes.getExtraConfig().get(NOW)), tablets);
    }
}
