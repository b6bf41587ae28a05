import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.kudu.client.Insert;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduScanner;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.OperationResponse;

/**
 * Runs each line of its input with a new stock client, and answers with a line. "export MASTERS FILE" saves the
 * credentials of whoever it logs in as. "insert MASTERS FILE ID" logs in with them, adds a row to t, and counts
 * its rows.
 */
public final class Worker {
    private Worker() {}

    public static void main(String[] arguments) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            try (KuduClient client = new KuduClient.KuduClientBuilder(words[1]).build()) {
                Path file = Path.of(words[2]);
                if (words[0].equals("export")) {
                    Files.write(file, client.exportAuthenticationCredentials());
                    System.out.println("exported");
                } else {
                    client.importAuthenticationCredentials(Files.readAllBytes(file));
                    System.out.println(insertAndCount(client, Long.parseLong(words[3])));
                }
            } catch (KuduException failure) {
                System.out.println("failed: " + failure.getMessage().replace('\n', ' '));
            }
        }
    }

    private static String insertAndCount(KuduClient client, long id) throws KuduException {
        KuduTable table = client.openTable("t");
        Insert insert = table.newInsert();
        insert.getRow().addLong("id", id);
        OperationResponse response = client.newSession().apply(insert);
        if (response.hasRowError()) {
            return response.getRowError().toString();
        }
        long count = 0;
        for (KuduScanner scanner = client.newScannerBuilder(table).build(); scanner.hasMoreRows(); ) {
            count += scanner.nextRows().getNumRows();
        }
        return Long.toString(count);
    }
}
