import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import org.apache.kudu.client.KuduClient;

/** Rounds of faults on one cluster. Each has a table and a history of its own, and meets every kind of fault. */
final class Rounds {
    private enum Fault { KILL, STOP, KILL_AND_STOP, KILL_ALL }

    private static final int STOP_MIN_MS = 2000; // Long enough for an election.
    private static final int SPREAD_MS = 1000;

    private final Cluster cluster;
    private final Ledger ledger;
    private final Random random;

    private Rounds(Cluster cluster, Ledger ledger, long seed) {
        this.cluster = cluster;
        this.ledger = ledger;
        random = new Random(seed);
    }

    static void run(Cluster cluster, long seed, int count) throws Exception {
        try (cluster) {
            cluster.start();
            Programs.output(Programs.nyala(), "sql", "kudu://" + cluster.masters(), Ledger.definition(3));
            try (Ledger ledger = new Ledger(cluster, 0)) {
                Rounds rounds = new Rounds(cluster, ledger, seed);
                for (int round = 1; round <= count; round++) rounds.play(round);
                System.out.printf("all %d acknowledged rows of the ledger are there%n", ledger.check());
            }
            cluster.checkAlive();
        }
    }

    private void play(int round) throws Exception {
        String name = "round_" + round;
        Workload workload = new Workload(cluster, name, random.nextLong());
        List<Fault> faults = new ArrayList<>(List.of(Fault.values()));
        Collections.shuffle(faults, random);
        for (Fault fault : faults) {
            Thread.sleep(SPREAD_MS / 2 + random.nextInt(SPREAD_MS));
            inflict(fault);
            ledger.awaitProgress();
        }
        cluster.awaitHealth();
        workload.finish(random);

        Path file = cluster.nodes.get(0).data.resolveSibling(name + ".json");
        workload.history.check(file);
        if (round == 1) workload.history.checkThatAStaleReadIsCaught(file.resolveSibling("forged.json"));
        cluster.awaitHealth();
        cluster.checkReplicasAgree(3 * (Workload.TABLETS + Ledger.TABLETS));
        try (KuduClient client = cluster.connect()) {
            client.deleteTable(name);
        }
        System.out.printf("round %d, %s: %s are linearizable; %d reads failed%n", round, faults,
                          workload.history.summary(), workload.failedReads.get());
    }

    /** One tablet server is always hit, and a master with it where they are processes of their own. */
    private List<Node> victims(int place) {
        List<Node> masters = cluster.nodes.stream().filter(node -> node.master != null).toList();
        Node tabletServer = cluster.tabletServers().get(place % 3);
        return tabletServer.master != null ? List.of(tabletServer) : List.of(tabletServer, masters.get(place % 3));
    }

    private void inflict(Fault fault) throws IOException, InterruptedException {
        int place = random.nextInt(3);
        List<Node> killed = fault == Fault.KILL_ALL ? cluster.nodes : fault == Fault.STOP ? List.of() : victims(place);
        List<Node> stopped = fault == Fault.STOP || fault == Fault.KILL_AND_STOP ? victims(place + 1) : List.of();
        for (Node node : stopped) node.signal("STOP");
        for (Node node : killed) node.kill();
        Thread.sleep(random.nextInt(SPREAD_MS));
        for (Node node : killed) node.start();
        if (!stopped.isEmpty()) Thread.sleep(STOP_MIN_MS);
        for (Node node : stopped) node.signal("CONT");
    }
}
