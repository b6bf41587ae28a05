package nyala.flink.changes;

import java.util.Map;
import org.apache.flink.api.connector.source.SourceEvent;

/** From a reader: where each of its tablets starts in a checkpoint that has completed. */
record Committed(Map<String, Long> starts) implements SourceEvent {
}
