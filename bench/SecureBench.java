import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.kudu.client.CreateTableOptions;
import org.apache.kudu.client.KuduException;

/** Usage: SecureBench kudu|nyala FOLDER LINEITEM_FILE. Inserts and filtered scans, under TLS and tokens. */
final class SecureBench {
    /** Not the servers' own user, whom they might check less. */
    private static final String USER = "analyst";
    /** Without the second, two ends on one machine would only shake hands, and go on in clear text. */
    private static final List<String> PROTECTION =
        List.of("--rpc_encryption=required", "--rpc_encrypt_loopback_connections=true",
                "--tserver_enforce_access_control=true");
    private static final String POLICIES = """
        {"serviceName": "kudu", "policyVersion": 1, "policies": [{"id": 1, "name": "bench", "isEnabled": true,
          "resources": {"database": {"values": ["default"]}, "table": {"values": ["*"]}, "column": {"values": ["*"]}},
          "policyItems": [{"users": ["%s"], "accesses": [{"type": "all", "isAllowed": true}]}]}]}
        """.formatted(USER);

    private SecureBench() {
    }

    public static void main(String[] arguments) throws Exception {
        System.setProperty("user.name", USER);
        Path folder = Files.createDirectories(Path.of(arguments[1]));
        List<Lineitem> rows = Lineitem.read(Path.of(arguments[2]));
        boolean isKudu = arguments[0].equals("kudu");
        // Kudu asks Ranger only in its master, which is not measured. Its tokens are checked alike without.
        Path policies = Files.writeString(folder.resolve("policies.json"), POLICIES);
        List<String> flags = new ArrayList<>(PROTECTION);
        flags.add(isKudu ? "--log_force_fsync_all=true" : "--ranger_policy_file=" + policies);
        try (Server server = isKudu ? Server.kudu(folder, flags.toArray(String[] ::new))
                                    : Server.nyala(folder, flags.toArray(String[] ::new))) {
            Meter.reportIdle(server.start());
            checkFlags(server);
            if (!isKudu) checkPoliciesBind(server);
            ServerBench.insertAndFilter(server, rows);
        }
    }

    private static void checkFlags(Server server) throws IOException, InterruptedException {
        for (String flag : PROTECTION) {
            String name = flag.substring("--".length(), flag.indexOf('='));
            if (!flag.endsWith("=" + server.flag(name))) throw new AssertionError("the server lacks " + flag);
        }
    }

    private static void checkPoliciesBind(Server server) throws KuduException {
        try {
            var options = new CreateTableOptions().setRangePartitionColumns(List.of()).setNumReplicas(1);
            server.client().createTable("forbidden.t", Lineitem.schema(0), options);
        } catch (KuduException refusal) {
            if (refusal.getStatus().isNotAuthorized()) return;
            throw refusal;
        }
        throw new AssertionError(USER + " could make a table that no policy allows");
    }
}
