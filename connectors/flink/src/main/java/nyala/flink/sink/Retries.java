package nyala.flink.sink;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;

/**
 * The writes of a batch that are to be sent again. The client may learn of a new range half way through a batch, and
 * then a retry would undo a later write of its key.
 */
final class Retries {
    private final Function<Write, Map<String, Object>> keyOf;
    private final List<Write> writes = new ArrayList<>();
    private final Set<String> keys = new HashSet<>();

    Retries(Function<Write, Map<String, Object>> keyOf) {
        this.keyOf = keyOf;
    }

    void add(Write write) {
        writes.add(write);
        keys.add(textOfKey(write));
    }

    /** For each write that a server has judged. The failure makes Flink replay both in their order. */
    void checkNoneIsOvertakenBy(Write write) throws IOException {
        if (!keys.isEmpty() && keys.contains(textOfKey(write)))
            throw new IOException("the range of " + keyOf.apply(write) + " was added between two writes of that key");
    }

    List<Write> writes() {
        return writes;
    }

    private String textOfKey(Write write) {
        return Arrays.deepToString(keyOf.apply(write).values().toArray());
    }
}
