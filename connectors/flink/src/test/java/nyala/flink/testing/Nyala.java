package nyala.flink.testing;

import static nyala.flink.testing.Waiting.await;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import nyala.flink.client.TableAddress;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduScanToken;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.LocatedTablet;
import org.apache.kudu.client.RowResult;

/** Real servers, with a stock client and the `nyala` command to set tables up and to look at them. */
public final class Nyala implements AutoCloseable {
    /** COMMIT_WAIT waits for twice this. */
    public static final Duration CLOCK_ERROR = Duration.ofMillis(250);
    public static final Path WORK = Path.of(System.getProperty("nyala.work"));
    private static Nyala shared;

    public final List<Node> nodes = new ArrayList<>();
    private final KuduClient client;

    public Nyala(int nodeCount, String... flags) throws Exception {
        Path folder = Files.createTempDirectory(Files.createDirectories(WORK), "servers-");
        for (int i = 0; i < nodeCount; i++) {
            List<String> all = new ArrayList<>(List.of(flags));
            if (i > 0) all.addAll(List.of("--join", nodes.get(0).master));
            Node node = new Node(folder.resolve("node-" + i), all);
            Runtime.getRuntime().addShutdownHook(new Thread(node::abandon));
            nodes.add(node);
            node.start();
        }
        client = address("any").connect();
        await(() -> assertThat(client.listTabletServers().getTabletServersCount()).isEqualTo(nodeCount));
        awaitHealth();
    }

    /** One server for all tests that do not harm it. */
    public static synchronized Nyala shared() {
        try {
            if (shared == null)
                shared =
                    new Nyala(1, "--clock_error_bound_usec=" + CLOCK_ERROR.toNanos() / 1000, "--scanner_ttl_ms=4000");
            return shared;
        } catch (Exception failure) {
            throw new IllegalStateException(failure);
        }
    }

    public String masters() {
        return nodes.stream().map(node -> node.master).collect(Collectors.joining(","));
    }

    public TableAddress address(String table) {
        return TableAddress.of(masters(), table);
    }

    public KuduClient client() {
        return client;
    }

    /** Creates a table of this name, from what follows the name in a CREATE TABLE and any statements after that. */
    public TableAddress create(String table, String definition) throws Exception {
        sql("CREATE TABLE " + table + " " + definition);
        return address(table);
    }

    /** The lines of the last result as CSV, without the header. */
    public List<String> sql(String statements) throws Exception {
        return run(List.of("sql", "kudu://" + masters(), "--format", "csv", statements)).lines().skip(1).toList();
    }

    /** Flushes, merges and frees expired history. */
    public void compact(String table) throws Exception {
        run(List.of("compact", "kudu://" + masters(), table));
    }

    /** Each row as its cells with commas between, sorted as text. */
    public List<String> rows(String table) throws KuduException {
        List<String> rows = new ArrayList<>();
        KuduScanner scanner = client.newScannerBuilder(client.openTable(table)).setFaultTolerant(true).build();
        for (RowResult row : scanner) {
            IntStream columns = IntStream.range(0, row.getSchema().getColumnCount());
            rows.add(columns.mapToObj(i -> String.valueOf(row.getObject(i))).collect(Collectors.joining(",")));
        }
        Collections.sort(rows);
        return rows;
    }

    public long now(String table) throws KuduException {
        return Long.parseLong(client.openTable(table + "$changes").getExtraConfig().get("nyala.feed.now"));
    }

    /** The consumer's position, or -1. */
    public long hold(String table, String consumer) throws KuduException {
        Map<String, String> settings = client.openTable(table + "$changes").getExtraConfig();
        return Long.parseLong(settings.getOrDefault("nyala.consumer." + consumer, "-1"));
    }

    /** Of one of the table's tablets. From a new client, which remembers nothing. */
    public Node leaderOf(String table, int tabletNumber) throws Exception {
        AtomicReference<LocatedTablet.Replica> leader = new AtomicReference<>();
        await(() -> {
            try (KuduClient fresh = address(table).connect()) {
                List<KuduScanToken> tokens = fresh.newScanTokenBuilder(fresh.openTable(table)).build();
                leader.set(tokens.get(tabletNumber % tokens.size()).getTablet().getLeaderReplica());
            }
            assertThat(leader.get()).isNotNull();
        });
        return nodes.stream().filter(node -> node.tabletServerPort == leader.get().getRpcPort()).findAny().get();
    }

    public Node leadingMaster() throws KuduException {
        String port = ":" + client.findLeaderMasterServer().getPort();
        return nodes.stream().filter(node -> node.master.endsWith(port)).findAny().get();
    }

    public void awaitHealth() throws Exception {
        await(() -> run(List.of("cluster", "status", "kudu://" + masters())));
    }

    public String run(List<String> arguments) throws IOException, InterruptedException {
        Path errors = Files.createTempFile(WORK, "errors", null);
        List<String> command = Stream.concat(Stream.of(Node.PROGRAM), arguments.stream()).toList();
        Process process = new ProcessBuilder(command).redirectError(errors.toFile()).start();
        process.getOutputStream().close();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        int status = process.waitFor();
        assertThat(status).as("%s: %s%s", arguments, output, Files.readString(errors)).isZero();
        Files.delete(errors);
        return output;
    }

    @Override
    public void close() throws IOException {
        client.close();
        try {
            for (Node node : nodes) node.checkAlive();
        } finally {
            nodes.forEach(Node::abandon);
        }
    }
}
