import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** One process of a cluster. It keeps its ports and its folder when it is started again. */
final class Node {
    final Path data;
    /** Where it listens as each role; null for one that it does not play. */
    final String master;
    final String tabletServer;
    /** These two may be added to, for the next start. */
    final List<String> command;
    final Map<String, String> environment = new HashMap<>();
    final Path log;
    private Process process;

    Node(Path data, String master, String tabletServer, List<String> command) {
        this.data = data;
        this.master = master;
        this.tabletServer = tabletServer;
        this.command = command;
        log = Path.of(data + ".log");
    }

    void start() throws IOException {
        process = Programs.launch(command, log, environment);
    }

    boolean isStarted() {
        return process != null;
    }

    ProcessHandle handle() {
        return process.toHandle();
    }

    /** With SIGKILL. Fails if it had ended by itself. */
    void kill() throws IOException {
        checkAlive();
        abandon();
    }

    void abandon() {
        if (process != null) process.destroyForcibly().onExit().join();
        process = null;
    }

    void signal(String name) throws IOException, InterruptedException {
        Programs.output("sh", "-c", "kill -s " + name + " " + process.pid());
    }

    void destroy() throws IOException, InterruptedException {
        kill();
        Programs.output("rm", "-r", data.toString());
    }

    void checkAlive() throws IOException {
        if (process == null || process.isAlive()) return;
        throw new IOException("a server ended with status " + process.exitValue() + "; " + log + " ends:\n" +
                              Programs.tail(new String(Files.readAllBytes(log))));
    }

    @Override
    public String toString() {
        return data.getFileName().toString();
    }
}
