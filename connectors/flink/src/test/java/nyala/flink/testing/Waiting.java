package nyala.flink.testing;

import java.time.Duration;
import org.apache.flink.util.function.ThrowingRunnable;

/** The limit only ends a test that would hang. */
public final class Waiting {
    public static final Duration LIMIT = Duration.ofSeconds(Long.getLong("nyala.wait", 120));

    private Waiting() {
    }

    /** Repeats the assertions until they hold. */
    public static void await(ThrowingRunnable<Exception> assertions) throws Exception {
        long deadline = System.nanoTime() + LIMIT.toNanos();
        for (long pauseMs = 2;; pauseMs = Math.min(2 * pauseMs, 200)) {
            try {
                assertions.run();
                return;
            } catch (AssertionError notYet) {
                if (System.nanoTime() > deadline) throw notYet;
            }
            Thread.sleep(pauseMs);
        }
    }
}
