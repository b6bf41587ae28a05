import static org.apache.kudu.client.KuduPredicate.ComparisonOp.EQUAL;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.kudu.Type;
import org.apache.kudu.client.AlterTableOptions;
import org.apache.kudu.client.AsyncKuduScanner.ReadMode;
import org.apache.kudu.client.AsyncKuduScanner.RowDataFormat;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduScanToken;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.KuduScanner.KuduScannerBuilder;
import org.apache.kudu.client.KuduTable;

/** The stock client under a mask, a row filter and a column deny, logged in with files of `nyala credentials`. */
final class PolicyCases {
    private static final String ACCESS = """
        {"policies": [
          {"id": 1, "name": "use", "resources": {"database": {"values": ["default"]}, "table": {"values": ["t"]}},
           "policyItems": [{"users": ["masked", "filtered", "denied"], "accesses": [{"type": "all"}]}]},
          {"id": 2, "name": "no cards",
           "resources": {"database": {"values": ["*"]}, "table": {"values": ["*"]}, "column": {"values": ["card"]}},
           "denyPolicyItems": [{"users": ["denied"], "accesses": [{"type": "select"}]}]}]}
        """;
    private static final String VIEWS = """
        {"policies": [
          {"id": 1, "name": "cards", "policyType": 1,
           "resources": {"database": {"values": ["*"]}, "table": {"values": ["*"]}, "column": {"values": ["card"]}},
           "dataMaskPolicyItems": [{"users": ["masked"], "dataMaskInfo": {"dataMaskType": "MASK_SHOW_LAST_4"}}]},
          {"id": 2, "name": "Europe", "policyType": 2,
           "resources": {"database": {"values": ["*"]}, "table": {"values": ["*"]}},
           "rowFilterPolicyItems": [{"users": ["filtered"], "rowFilterInfo": {"filterExpr": "region = 'eu'"}}]}]}
        """;
    private static final long TIMEOUT_MS = 20_000;

    private final Path folder;
    private final Server server;
    private final Table table;
    private final long start;
    private final long end;

    private PolicyCases(Path folder, Server server) throws Exception {
        this.folder = folder;
        this.server = server;
        table = new Table(server.client(), "t", Table.key("id", Type.INT32), Table.nullable("region", Type.STRING),
                          Table.nullable("card", Type.STRING));
        table.write(table.insert(1, "eu", "11-1111"), table.insert(2, "us", "22-2222"), table.insert(3, "eu", null));
        start = Calls.now(server.client());
        table.write(table.upsert(1, "eu", "99-1111"), table.upsert(2, "eu"), table.upsert(3, "us"));
        end = Calls.now(server.client());
    }

    static void run(Path folder) throws Exception {
        Files.createDirectories(folder);
        Programs.output(Programs.nyala(), "credentials", "create", folder + "/cluster.pem");
        try (Server server = Server.nyala(
                 folder, "--credentials=" + folder + "/cluster.pem", "--rpc_authentication=optional",
                 "--trusted_user_acl=" + System.getProperty("user.name"),
                 "--ranger_policy_file=" + Files.writeString(folder.resolve("access.json"), ACCESS),
                 "--ranger_hive_policy_file=" + Files.writeString(folder.resolve("views.json"), VIEWS))) {
            PolicyCases cases = new PolicyCases(folder, server.start());
            Interop.test("a mask", cases::mask);
            Interop.test("a row filter", cases::rowFilter);
            Interop.test("a column deny", cases::columnDeny);
        }
    }

    private void mask() throws Exception {
        try (User user = new User("masked")) {
            user.expectEverywhere(null, "(1,eu,xx-1111) (2,eu,xx-2222) (3,us,NULL)");
            user.expect(user.scanner().addPredicate(table.where("card", EQUAL, "22-2222")), "");
            user.expect(user.ids().addPredicate(table.where("card", EQUAL, "xx-2222")), "(2)");
            user.expect(user.ids().diffScan(start, end), "(2) (3)");
            Table.expect(new Feed(user.client, "t").since(start),
                         "<(2,us,xx-2222) >(2,eu,xx-2222) <(3,eu,NULL) >(3,us,NULL)");
            user.expectNoWrite();
        }
    }

    private void rowFilter() throws Exception {
        try (User user = new User("filtered")) {
            user.expectEverywhere(null, "(1,eu,99-1111) (2,eu,22-2222)");
            user.expect(user.scanner().setProjectedColumnNames(List.of()), "() ()");
            user.expect(user.ids().addPredicate(table.where("id", EQUAL, 3)), "");
            user.expect(user.ids().readMode(ReadMode.READ_AT_SNAPSHOT).snapshotTimestampRaw(start), "(1) (3)");
            user.expect(user.ids().diffScan(start, end), "(1) (2) deleted(3)");
            Table.expect(new Feed(user.client, "t").since(start),
                         "<(1,eu,11-1111) >(1,eu,99-1111) +(2,eu,22-2222) -(3,eu,NULL)");
            Feed.expectRefusal("Unauthorized action", user.handle::getTableStatistics);
            user.expectNoWrite();
        }
    }

    /** The client must go on after a refusal, and get a new token by itself after an alter. */
    private void columnDeny() throws Exception {
        try (User user = new User("denied")) {
            Feed.expectRefusal("'card' may not be read", () -> user.expect(user.scanner(), ""));
            Feed.expectRefusal("'card' may not be read",
                               () -> user.expect(user.ids().addPredicate(table.where("card", EQUAL, "22-2222")), ""));
            user.expectEverywhere(List.of("id", "region"), "(1,eu) (2,eu) (3,us)");
            table.alter(new AlterTableOptions().addNullableColumn("more", Type.INT32));
            user.expect(user.ids(), "(1) (2) (3)");
        }
    }

    private final class User implements AutoCloseable {
        final KuduClient client = Programs.connect(server.master, TIMEOUT_MS);
        final KuduTable handle;
        private final byte[] credentials;

        User(String name) throws IOException, InterruptedException {
            Path file = folder.resolve(name);
            Programs.output(Programs.nyala(), "credentials", "issue", name, "--credentials", folder + "/cluster.pem",
                            "--output", file.toString());
            credentials = Files.readAllBytes(file);
            client.importAuthenticationCredentials(credentials);
            handle = client.openTable("t");
        }

        KuduScannerBuilder scanner() {
            return client.newScannerBuilder(handle);
        }

        KuduScannerBuilder ids() {
            return scanner().setProjectedColumnNames(List.of("id"));
        }

        void expect(KuduScannerBuilder scan, String wanted) throws KuduException {
            Table.expect(Calls.sorted(Calls.rows(handle, scan.build())), wanted);
        }

        /** By rows, in order, by columns, and by scan tokens on a client that has not opened the table. */
        void expectEverywhere(List<String> columns, String wanted) throws IOException {
            expect(scanner().setProjectedColumnNames(columns), wanted);
            expect(scanner().setProjectedColumnNames(columns).setFaultTolerant(true), wanted);
            KuduScanner columnar = scanner().setProjectedColumnNames(columns).build();
            columnar.setRowDataFormat(RowDataFormat.COLUMNAR);
            Table.expect(Calls.sorted(Calls.rows(handle, columnar)), wanted);
            var tokens = client.newScanTokenBuilder(handle).setProjectedColumnNames(columns).setSplitSizeBytes(1);
            List<String> rows = new ArrayList<>();
            try (KuduClient worker = Programs.connect(server.master, TIMEOUT_MS)) {
                worker.importAuthenticationCredentials(credentials);
                for (KuduScanToken token : tokens.build())
                    rows.addAll(Calls.rows(handle, KuduScanToken.deserializeIntoScanner(token.serialize(), worker)));
            }
            Table.expect(Calls.sorted(rows), wanted);
        }

        void expectNoWrite() throws KuduException {
            var delete = handle.newDelete();
            delete.getRow().addInt("id", 1);
            String outcome = String.valueOf(client.newSession().apply(delete).getRowError());
            if (!outcome.contains("not authorized to write")) throw new AssertionError("the row's error is " + outcome);
        }

        @Override
        public void close() throws KuduException {
            client.close();
        }
    }
}
