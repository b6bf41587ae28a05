package nyala.flink.changes;

import java.io.IOException;
import java.util.Map;
import java.util.OptionalLong;
import nyala.flink.client.FeedClient;
import org.apache.kudu.client.AlterTableOptions;
import org.apache.kudu.client.KuduException;

/** The enumerator's calls to the master. They all run on its one worker thread. */
final class FeedKeeper implements AutoCloseable {
    private static final String HOLD_PREFIX = "nyala.consumer.";

    private final ChangeSettings settings;
    private final FeedClient feed;
    private String tableId;
    private boolean hasBegun;
    private boolean isClosed;

    /** {@code tableId} is the companion's, or empty for a source without state. */
    FeedKeeper(ChangeSettings settings, String tableId) {
        this.settings = settings;
        this.tableId = tableId;
        feed = new FeedClient(settings.address());
    }

    /**
     * The first call places the hold before it asks, so the history of a snapshot at the view's time is safe.
     *
     * @param firstHold empty for the present
     */
    synchronized FeedClient.View look(OptionalLong firstHold) throws IOException {
        if (isClosed) throw new IOException("the source is closed");
        if (!hasBegun) {
            long now = refresh().now();
            if (settings.check() != null)
                settings.check().check(feed.client().openTable(settings.address().table()).getSchema());
            if (settings.consumer() != null) hold(Math.min(now, firstHold.orElse(now)));
            hasBegun = true;
        }
        return refresh();
    }

    /** Returns the position, once it counts. */
    synchronized long hold(long position) throws IOException {
        if (isClosed) throw new IOException("the source is closed");
        Map<String, String> hold = Map.of(HOLD_PREFIX + settings.consumer(), Long.toString(position));
        refresh(); // The client alters by name, and no other table must get the hold.
        feed.client().alterTable(settings.address().changes(), new AlterTableOptions().alterExtraConfigs(hold));
        return position;
    }

    /** Waits for a call that is under way, which Flink has interrupted. The hold stays, for a later restore. */
    @Override
    public synchronized void close() throws KuduException {
        isClosed = true;
        feed.close();
    }

    private FeedClient.View refresh() throws IOException {
        FeedClient.View view = feed.refresh();
        if (tableId.isEmpty()) tableId = view.changes().getTableId();
        settings.checkSameTable(tableId, view);
        return view;
    }
}
