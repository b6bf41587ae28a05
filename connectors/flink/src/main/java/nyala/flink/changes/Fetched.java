package nyala.flink.changes;

import nyala.flink.client.Projection;

/**
 * What the fetcher hands to the task thread: a change, or with none of the last three just a new position.
 *
 * @param window the snapshot or the window that the change is from
 * @param cells of the change's last row, which start with its key
 */
record Fetched(TabletSplit window, Change change, Projection projection, Object[] cells) {
    static Fetched position(TabletSplit split) {
        return new Fetched(split, null, null, null);
    }
}
