import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;

/** What clients asked of one small table and what they were told, for the checker (the system property `checker`). */
final class History {
    static final int KEYS = 8;

    /** As in checker/model.go. */
    record Operation(int client, String kind, int key, long value, String outcome, long[] rows, long start, long end) {
        boolean isRead() {
            return kind.equals("read");
        }

        Operation withRows(long[] others) {
            return new Operation(client, kind, key, value, outcome, others, start, end);
        }

        String json() {
            return String.format("{\"client\": %d, \"kind\": \"%s\", \"key\": %d, \"value\": %d, \"outcome\": \"%s\", "
                                     + "\"rows\": %s, \"start\": %d, \"end\": %d}",
                                 client, kind, key, value, outcome, Arrays.toString(rows), start, end);
        }
    }

    private final long origin = System.nanoTime();
    private final List<Operation> operations = new ArrayList<>();

    long now() {
        return System.nanoTime() - origin;
    }

    synchronized void add(Operation operation) {
        operations.add(operation);
    }

    String summary() {
        long reads = operations.stream().filter(Operation::isRead).count();
        long unknown = operations.stream().filter(operation -> operation.outcome.equals("unknown")).count();
        return String.format("%d writes (%d unanswered) and %d reads", operations.size() - reads, unknown, reads);
    }

    void check(Path file) throws IOException, InterruptedException {
        Programs.Result verdict = judge(operations, file);
        if (verdict.status() != 0) throw new AssertionError(verdict.output());
    }

    /** Shows that the checker can see a fault in this very history: a read is given an earlier read's rows. */
    void checkThatAStaleReadIsCaught(Path file) throws IOException, InterruptedException {
        List<Operation> forged = new ArrayList<>(operations);
        forged.sort(Comparator.comparingLong(Operation::start));
        Operation early = forged.stream().filter(one -> one.isRead() && one.rows[0] != 0).findFirst().orElseThrow();
        Operation overwrite = firstAfter(
            early, forged.stream().filter(one -> one.key == 0 && one.outcome.equals("done") && !one.isRead()).toList());
        Operation late = firstAfter(overwrite, forged.stream().filter(Operation::isRead).toList());
        forged.set(forged.indexOf(late), late.withRows(early.rows));
        Programs.Result verdict = judge(forged, file);
        if (verdict.status() != 1) throw new AssertionError("the checker missed a stale read. " + verdict.output());
    }

    private static Operation firstAfter(Operation earlier, List<Operation> candidates) {
        return candidates.stream().filter(one -> one.start > earlier.end).findFirst().orElseThrow();
    }

    private static Programs.Result judge(List<Operation> history, Path file) throws IOException, InterruptedException {
        Files.write(file, history.stream().map(Operation::json).toList());
        return Programs.run(System.getProperty("checker"), file.toString());
    }
}
