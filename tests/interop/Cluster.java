import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;

/** Several processes of Nyala or of real Kudu, on loopback. The benchmarks use this too. */
final class Cluster implements Servers, AutoCloseable {
    /** Only ends a run that would hang. */
    static final long TIMEOUT_MS = 180_000;

    interface Condition {
        /** Null once it holds, and else what is wrong. */
        String obstacle() throws IOException, InterruptedException;
    }

    final List<Node> nodes = new ArrayList<>();

    private Cluster() {
    }

    /** Nodes of `nyala serve`, of which all but the first join the first. */
    static Cluster served(Path folder, int count, String... flags) throws IOException {
        Files.createDirectories(folder);
        Cluster cluster = new Cluster();
        for (int i = 1; i <= count; i++) {
            Path data = folder.resolve("node-" + i);
            int masterPort = Programs.freePort();
            int tabletServerPort = Programs.freePort();
            List<String> command = new ArrayList<>(List.of(Programs.nyala(), "serve", data.toString()));
            command.addAll(List.of("--master-port", "" + masterPort, "--tserver-port", "" + tabletServerPort));
            if (i > 1) command.addAll(List.of("--join", cluster.nodes.get(0).master));
            command.addAll(List.of(flags));
            cluster.nodes.add(new Node(data, address(masterPort), address(tabletServerPort), command));
        }
        return cluster;
    }

    /** Processes of kudu-master and kudu-tserver: Kudu's own, or Nyala under those names. */
    static Cluster roles(Path folder, boolean isKudu, int masterCount, int tabletServerCount, String... flags)
        throws IOException {
        Files.createDirectories(folder);
        List<String> masters = new ArrayList<>();
        for (int i = 0; i < masterCount; i++) masters.add(address(Programs.freePort()));
        Cluster cluster = new Cluster();
        for (int i = 0; i < masterCount + tabletServerCount; i++) {
            boolean isMaster = i < masterCount;
            String role = isMaster ? "master" : "tserver";
            String address = isMaster ? masters.get(i) : address(Programs.freePort());
            Path data = folder.resolve(role + "-" + (isMaster ? i + 1 : i + 1 - masterCount));
            Path program = Path.of(isKudu ? Programs.kudu("kudu") : Programs.nyala()).resolveSibling("kudu-" + role);
            List<String> command =
                new ArrayList<>(List.of(program.toString(), "--fs_wal_dir=" + data, "--rpc_bind_addresses=" + address));
            if (!isMaster) command.add("--tserver_master_addrs=" + String.join(",", masters));
            else if (masterCount > 1) command.add("--master_addresses=" + String.join(",", masters));
            if (isKudu) command.addAll(Programs.KUDU_FLAGS);
            command.addAll(List.of(flags));
            cluster.nodes.add(new Node(data, isMaster ? address : null, isMaster ? null : address, command));
        }
        return cluster;
    }

    private static String address(int port) {
        return Programs.HOST + ":" + port;
    }

    String masters() {
        return nodes.stream().map(node -> node.master).filter(Objects::nonNull).collect(Collectors.joining(","));
    }

    List<Node> tabletServers() {
        return nodes.stream().filter(node -> node.tabletServer != null).toList();
    }

    KuduClient connect() {
        return Programs.connect(masters(), TIMEOUT_MS);
    }

    /** Of the table's first tablet. From a new client, which remembers nothing. */
    Node leaderOf(String table) throws KuduException {
        try (KuduClient fresh = connect()) {
            var token = fresh.newScanTokenBuilder(fresh.openTable(table)).build().get(0);
            String port = ":" + token.getTablet().getLeaderReplica().getRpcPort();
            return tabletServers().stream().filter(node -> node.tabletServer.endsWith(port)).findAny().get();
        }
    }

    /** Starts the nodes that are not running, and waits until all are healthy. */
    Cluster start() throws IOException, InterruptedException {
        for (Node node : nodes) {
            if (!node.isStarted()) node.start();
        }
        awaitTabletServers(tabletServers().size());
        awaitHealth();
        return this;
    }

    void awaitTabletServers(int count) throws IOException, InterruptedException {
        await(() -> {
            try (KuduClient probe = Programs.connect(masters(), 1000)) {
                int listed = probe.listTabletServers().getTabletServersCount();
                return listed == count ? null : "the master lists " + listed + " tablet servers, not " + count;
            } catch (KuduException notYet) {
                return notYet.getMessage();
            }
        });
    }

    /** Until the stock tool finds every master and every replica running, and in agreement on members and leaders. */
    void awaitHealth() throws IOException, InterruptedException {
        await(() -> {
            Programs.Result result = Programs.run(Programs.kudu("kudu"), "cluster", "ksck", masters());
            return result.status() == 0 ? null : Programs.tail(result.output());
        });
    }

    /** Has every replica sum its rows at one snapshot, and fails unless there are so many and they agree. */
    void checkReplicasAgree(int replicaCount) throws IOException, InterruptedException {
        String report = ksck("--checksum_scan");
        long count = Pattern.compile("\"checksum\":").matcher(report).results().count();
        if (count != replicaCount) throw new AssertionError(count + " checksums, not " + replicaCount + ": " + report);
    }

    /** The sum of all replicas' terms, the masters' too. An election raises it by one for each replica. */
    long sumOfTerms() throws IOException, InterruptedException {
        var terms = Pattern.compile("\"term\":\"?(\\d+)").matcher(ksck("--consensus")).results();
        long sum = terms.mapToLong(term -> Long.parseLong(term.group(1))).sum();
        if (sum == 0) throw new AssertionError("ksck reported no terms");
        return sum;
    }

    private String ksck(String flag) throws IOException, InterruptedException {
        return Programs.output(Programs.kudu("kudu"), "cluster", "ksck", masters(), flag, "--ksck_format=json_compact");
    }

    void await(Condition condition) throws IOException, InterruptedException {
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(TIMEOUT_MS);
        for (String obstacle; (obstacle = condition.obstacle()) != null; Thread.sleep(200)) {
            checkAlive();
            if (System.nanoTime() > deadline) throw new IOException("gave up waiting: " + obstacle);
        }
    }

    @Override
    public List<ProcessHandle> measured() {
        return nodes.stream().map(Node::handle).toList();
    }

    @Override
    public void checkAlive() throws IOException {
        for (Node node : nodes) node.checkAlive();
    }

    @Override
    public void setFlag(String name, String value) throws IOException, InterruptedException {
        for (Node node : tabletServers()) Servers.setFlag(node.tabletServer, name, value);
    }

    @Override
    public String flag(String name) throws IOException, InterruptedException {
        return Servers.flag(tabletServers().get(0).tabletServer, name);
    }

    @Override
    public void close() {
        nodes.forEach(Node::abandon);
    }
}
