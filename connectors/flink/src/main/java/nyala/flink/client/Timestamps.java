package nyala.flink.client;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.time.Instant;
import nyala.flink.row.Values;

/** Nyala's timestamps are microseconds since 1970, followed by a counter of 12 bits. */
public final class Timestamps {
    private static final int COUNTER_BITS = 12;

    private Timestamps() {
    }

    public static long of(Instant instant) {
        long micros = Values.toMicros(instant);
        checkArgument(micros >= 0 && micros <= Long.MAX_VALUE >> COUNTER_BITS, "%s is not a timestamp", instant);
        return micros << COUNTER_BITS;
    }

    public static Instant toInstant(long timestamp) {
        return Values.fromMicros(timestamp >>> COUNTER_BITS);
    }

    public static long toMillis(long timestamp) {
        return (timestamp >>> COUNTER_BITS) / 1000;
    }
}
