import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;

/**
 * Real Kudu or `nyala serve` on loopback, with a stock client for it. The benchmarks use this too.
 * The system properties kudu.home and nyala.bin say where the programs are.
 */
final class Server implements AutoCloseable {
    private static final String HOST = "127.0.0.1";
    private static final long TIMEOUT_S = 60;
    private static final long FLUSH_WAIT_MS = 700; // Nyala looks for work twice a second.

    /** Without the first two, Kudu contacts time servers and cloud metadata addresses. */
    private static final List<String> KUDU_FLAGS =
        List.of("--time_source=system_unsync", "--wall_clock_jump_detection=disabled", "--unlock_unsafe_flags",
                "--unlock_experimental_flags", "--webserver_interface=" + HOST, "--webserver_port=0", "--logtostderr");

    static {
        Runtime.getRuntime().addShutdownHook(
            new Thread(() -> ProcessHandle.current().children().forEach(ProcessHandle::destroyForcibly)));
    }

    private final int masterPort = freePort();
    private final int tabletServerPort = freePort();
    final String master = HOST + ":" + masterPort;
    final Map<String, String> environment = new HashMap<>();
    private final String tabletServer = HOST + ":" + tabletServerPort;
    private final Path folder;
    private final List<List<String>> commands = new ArrayList<>();
    private final List<Process> processes = new ArrayList<>();
    private KuduClient client;

    private Server(Path folder) throws IOException {
        this.folder = Files.createDirectories(folder);
    }

    static Server kudu(Path folder, String... flags) throws IOException {
        Server server = new Server(folder);
        server.addKuduRole("master", server.master, "--default_num_replicas=1", flags);
        server.addKuduRole("tserver", server.tabletServer, "--tserver_master_addrs=" + server.master, flags);
        return server;
    }

    static Server nyala(Path folder, String... flags) throws IOException {
        Server server = new Server(folder);
        List<String> command = new ArrayList<>(List.of(nyalaProgram(), "serve", folder.resolve("data").toString()));
        command.addAll(
            List.of("--master-port", "" + server.masterPort, "--tserver-port", "" + server.tabletServerPort));
        command.addAll(List.of(flags));
        server.commands.add(command);
        return server;
    }

    Server start() throws IOException, InterruptedException {
        for (List<String> command : commands) processes.add(launch(command, environment));
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(TIMEOUT_S);
        while (!hasTabletServer()) {
            checkAlive();
            if (System.nanoTime() > deadline) throw failure("the server did not come up");
            Thread.sleep(50);
        }
        if (client == null) client = connect(TimeUnit.SECONDS.toMillis(TIMEOUT_S));
        return this;
    }

    /** The same client serves across restarts, as an application's would. */
    KuduClient client() {
        return client;
    }

    /** The process that holds the rows. */
    ProcessHandle tabletProcess() {
        return processes.get(processes.size() - 1).toHandle();
    }

    void checkAlive() throws IOException {
        for (Process process : processes) {
            if (!process.isAlive()) throw failure("the server ended with status " + process.exitValue());
        }
    }

    void restart() throws IOException, InterruptedException {
        stop();
        start();
    }

    /** For Nyala, which ends with status 0 on SIGTERM. */
    private void stop() throws IOException, InterruptedException {
        for (Process process : processes) {
            process.destroy();
            awaitSuccess(process, "the server");
        }
        processes.clear();
    }

    void killAndRestart() throws IOException, InterruptedException {
        checkAlive();
        kill();
        start();
    }

    /** For Nyala: returns when all rows are flushed and merged. */
    void compact() throws IOException, InterruptedException {
        stop();
        run(nyalaProgram(), "compact", folder.resolve("data").toString());
        start();
    }

    /** For Nyala: has it flush while it serves. False if no file appeared, as when nothing is unflushed. */
    boolean flush() throws IOException, InterruptedException {
        Set<String> before = tabletFiles();
        setFlag("flush_threshold_secs", "0");
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(FLUSH_WAIT_MS);
        while (before.containsAll(tabletFiles()) && System.nanoTime() < deadline) Thread.sleep(20);
        setFlag("flush_threshold_secs", "120");
        return !before.containsAll(tabletFiles());
    }

    /** Through File, which unlike Files.walk does not mind a folder that vanishes meanwhile. */
    private Set<String> tabletFiles() {
        Set<String> paths = new HashSet<>();
        for (File tablet : folder.resolve("data/tablets").toFile().listFiles()) {
            String[] names = tablet.list();
            for (int i = 0; names != null && i < names.length; i++) paths.add(tablet.getName() + "/" + names[i]);
        }
        return paths;
    }

    void setFlag(String name, String value) throws IOException, InterruptedException {
        run(kuduHome().resolve("bin/kudu").toString(), "tserver", "set_flag", tabletServer, name, value, "--force");
    }

    String flag(String name) throws IOException, InterruptedException {
        run(kuduHome().resolve("bin/kudu").toString(), "tserver", "get_flags", tabletServer, "--flags=" + name,
            "--format=csv");
        List<String> lines = Files.readAllLines(log()).stream().filter(line -> line.startsWith(name + ",")).toList();
        if (lines.isEmpty()) throw failure("the server has no flag " + name);
        return lines.get(lines.size() - 1).split(",")[1];
    }

    void run(String... command) throws IOException, InterruptedException {
        awaitSuccess(launch(List.of(command), Map.of()), String.join(" ", command));
    }

    @Override
    public void close() throws KuduException {
        kill();
        if (client != null) client.close();
    }

    private void addKuduRole(String role, String address, String roleFlag, String... flags) {
        List<String> command = new ArrayList<>(List.of(kuduHome().resolve("bin/kudu-" + role).toString(), roleFlag));
        command.addAll(List.of("--fs_wal_dir=" + folder.resolve(role), "--rpc_bind_addresses=" + address));
        command.addAll(KUDU_FLAGS);
        command.addAll(List.of(flags));
        commands.add(command);
    }

    private Process launch(List<String> command, Map<String, String> variables) throws IOException {
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        builder.environment().put("SASL_PATH", kuduHome().resolve("lib/sasl2").toString());
        builder.environment().putAll(variables);
        return builder.redirectOutput(ProcessBuilder.Redirect.appendTo(log().toFile())).start();
    }

    private void awaitSuccess(Process process, String what) throws IOException, InterruptedException {
        if (!process.waitFor(TIMEOUT_S, TimeUnit.SECONDS)) throw failure(what + " did not end");
        if (process.exitValue() != 0) throw failure(what + " ended with status " + process.exitValue());
    }

    private void kill() {
        for (Process process : processes) process.destroyForcibly().onExit().join();
        processes.clear();
    }

    private KuduClient connect(long timeoutMs) {
        return new KuduClient.KuduClientBuilder(master)
            .defaultAdminOperationTimeoutMs(timeoutMs)
            .defaultOperationTimeoutMs(timeoutMs)
            .workerCount(2)
            .build();
    }

    private boolean hasTabletServer() {
        try (KuduClient probe = connect(2000)) {
            return probe.listTabletServers().getTabletServersCount() == 1;
        } catch (KuduException notYet) {
            return false;
        }
    }

    private Path log() {
        return folder.resolve("log");
    }

    private IOException failure(String what) throws IOException {
        String text = new String(Files.readAllBytes(log()));
        return new IOException(what + "; " + log() + " ends:\n" + text.substring(Math.max(0, text.length() - 2000)));
    }

    private static Path kuduHome() {
        return Path.of(System.getProperty("kudu.home"));
    }

    private static String nyalaProgram() {
        return System.getProperty("nyala.bin");
    }

    /** Below the range that outgoing connections use, so that none takes the port during a restart. */
    private static int freePort() throws IOException {
        for (int tries = 1;; tries++) {
            int port = ThreadLocalRandom.current().nextInt(20000, 32000);
            try (ServerSocket socket = new ServerSocket(port, 1, InetAddress.getByName(HOST))) {
                return socket.getLocalPort();
            } catch (IOException taken) {
                if (tries == 100) throw taken;
            }
        }
    }
}
