import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import org.apache.kudu.client.KuduClient;

/** Runs Nyala's programs and Kudu's, on loopback. The system properties nyala.bin and kudu.home say where they are. */
final class Programs {
    static final String HOST = "127.0.0.1";
    /**
     * Without the first two, Kudu contacts time servers and cloud metadata addresses. Without the last, each server
     * leaves a file of diagnostics in /tmp.
     */
    static final List<String> KUDU_FLAGS =
        List.of("--time_source=system_unsync", "--wall_clock_jump_detection=disabled", "--unlock_unsafe_flags",
                "--unlock_experimental_flags", "--webserver_interface=" + HOST, "--webserver_port=0", "--logtostderr",
                "--metrics_log_interval_ms=0");

    private static final long TIMEOUT_S = 300;
    private static final Set<Integer> takenPorts = new HashSet<>();

    static {
        Runtime.getRuntime().addShutdownHook(
            new Thread(() -> ProcessHandle.current().children().forEach(ProcessHandle::destroyForcibly)));
    }

    private Programs() {
    }

    static String nyala() {
        return System.getProperty("nyala.bin");
    }

    static String kudu(String program) {
        return System.getProperty("kudu.home") + "/bin/" + program;
    }

    static Process launch(List<String> command, Path log) throws IOException {
        return launch(command, log, Map.of());
    }

    static Process launch(List<String> command, Path log, Map<String, String> variables) throws IOException {
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        builder.environment().put("SASL_PATH", System.getProperty("kudu.home") + "/lib/sasl2");
        builder.environment().putAll(variables);
        return builder.redirectOutput(ProcessBuilder.Redirect.appendTo(log.toFile())).start();
    }

    record Result(int status, String output) {
    }

    /** The output includes standard error. */
    static Result run(String... command) throws IOException, InterruptedException {
        Path file = Files.createTempFile("nyala-output", null);
        Process process = launch(List.of(command), file);
        try {
            if (!process.waitFor(TIMEOUT_S, TimeUnit.SECONDS))
                throw new IOException(String.join(" ", command) + " did not end");
            return new Result(process.exitValue(), new String(Files.readAllBytes(file)));
        } finally {
            process.destroyForcibly();
            Files.delete(file);
        }
    }

    static String output(String... command) throws IOException, InterruptedException {
        Result result = run(command);
        if (result.status == 0) return result.output;
        throw new IOException(String.join(" ", command) + " ended with status " + result.status + ":\n" +
                              tail(result.output));
    }

    static String tail(String text) {
        return text.substring(Math.max(0, text.length() - 3000));
    }

    static KuduClient connect(String masters, long timeoutMs) {
        return new KuduClient.KuduClientBuilder(masters)
            .defaultAdminOperationTimeoutMs(timeoutMs)
            .defaultOperationTimeoutMs(timeoutMs)
            .workerCount(2)
            .build();
    }

    /** Below the range that outgoing connections use, so that none takes the port during a restart. */
    static synchronized int freePort() throws IOException {
        for (int tries = 1;; tries++) {
            int port = ThreadLocalRandom.current().nextInt(20000, 32000);
            try (ServerSocket socket = new ServerSocket(port, 1, InetAddress.getByName(HOST))) {
                if (takenPorts.add(port)) return socket.getLocalPort();
            } catch (IOException taken) {
                if (tries >= 100) throw taken;
            }
        }
    }
}
