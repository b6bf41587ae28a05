package nyala.flink.testing;

import static org.apache.flink.util.Preconditions.checkState;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import nyala.flink.changes.Change;
import nyala.flink.row.NamedRow;

/** Rebuilds a table of (id, v) from its changes, and insists that each one continues exactly from the one before. */
public final class Replay {
    private Replay() {
    }

    /**
     * In the form of {@link Nyala#rows}. A lost or repeated change is an IllegalStateException, which no wait retries.
     */
    public static List<String> of(List<Change> changes) {
        Map<Object, String> rows = new HashMap<>();
        for (Change change : changes) {
            Object id = change.row().get("id");
            String held = change.after() == null ? rows.remove(id) : rows.put(id, text(change.after()));
            checkState(Objects.equals(held, text(change.before())), "%s came when the row was %s", change, held);
        }
        return rows.values().stream().sorted().toList();
    }

    private static String text(NamedRow row) {
        return row == null ? null : row.get("id") + "," + row.get("v");
    }
}
