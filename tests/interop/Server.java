import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;

/** Real Kudu or `nyala serve` on loopback, with a stock client for it. The benchmarks use this too. */
final class Server implements Servers, AutoCloseable {
    private static final long TIMEOUT_S = 60;
    private static final long FLUSH_WAIT_MS = 700; // Nyala looks for work twice a second.

    private final int masterPort = Programs.freePort();
    private final int tabletServerPort = Programs.freePort();
    final String master = Programs.HOST + ":" + masterPort;
    final Map<String, String> environment = new HashMap<>();
    private final String tabletServer = Programs.HOST + ":" + tabletServerPort;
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
        List<String> command = new ArrayList<>(List.of(Programs.nyala(), "serve", folder.resolve("data").toString()));
        command.addAll(
            List.of("--master-port", "" + server.masterPort, "--tserver-port", "" + server.tabletServerPort));
        command.addAll(List.of(flags));
        server.commands.add(command);
        return server;
    }

    Server start() throws IOException, InterruptedException {
        for (List<String> command : commands) processes.add(Programs.launch(command, log(), environment));
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(TIMEOUT_S);
        while (!hasTabletServer()) {
            checkAlive();
            if (System.nanoTime() > deadline) throw failure("the server did not come up");
            Thread.sleep(50);
        }
        if (client == null) client = Programs.connect(master, TimeUnit.SECONDS.toMillis(TIMEOUT_S));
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

    @Override
    public List<ProcessHandle> measured() {
        return List.of(tabletProcess());
    }

    @Override
    public void checkAlive() throws IOException {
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
        run(Programs.nyala(), "compact", folder.resolve("data").toString());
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

    @Override
    public void setFlag(String name, String value) throws IOException, InterruptedException {
        Servers.setFlag(tabletServer, name, value);
    }

    @Override
    public String flag(String name) throws IOException, InterruptedException {
        return Servers.flag(tabletServer, name);
    }

    void run(String... command) throws IOException, InterruptedException {
        awaitSuccess(Programs.launch(List.of(command), log()), String.join(" ", command));
    }

    @Override
    public void close() throws KuduException {
        kill();
        if (client != null) client.close();
    }

    private void addKuduRole(String role, String address, String roleFlag, String... flags) {
        List<String> command = new ArrayList<>(List.of(Programs.kudu("kudu-" + role), roleFlag));
        command.addAll(List.of("--fs_wal_dir=" + folder.resolve(role), "--rpc_bind_addresses=" + address));
        command.addAll(Programs.KUDU_FLAGS);
        command.addAll(List.of(flags));
        commands.add(command);
    }

    private void awaitSuccess(Process process, String what) throws IOException, InterruptedException {
        if (!process.waitFor(TIMEOUT_S, TimeUnit.SECONDS)) throw failure(what + " did not end");
        if (process.exitValue() != 0) throw failure(what + " ended with status " + process.exitValue());
    }

    private void kill() {
        for (Process process : processes) process.destroyForcibly().onExit().join();
        processes.clear();
    }

    private boolean hasTabletServer() {
        try (KuduClient probe = Programs.connect(master, 2000)) {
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
        return new IOException(what + "; " + log() + " ends:\n" + Programs.tail(text));
    }
}
