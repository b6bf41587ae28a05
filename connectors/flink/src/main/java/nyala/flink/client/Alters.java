package nyala.flink.client;

import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduTable;

/** An altered tablet refuses the old columns at once, but the master gives out the new ones only when all are done. */
public final class Alters {
    private Alters() {
    }

    /** Returns once no alter is under way. */
    public static void await(KuduClient client, String table) throws KuduException {
        client.isAlterTableDone(table); // Despite its name, it waits.
    }

    /** Whether a call may have failed only because the table's columns are no longer those that were opened. */
    public static boolean haveOvertaken(KuduClient client, KuduTable opened, KuduException failure)
        throws KuduException {
        if (!failure.getStatus().isInvalidArgument()) return false;
        await(client, opened.getName());
        return !client.openTable(opened.getName()).getSchema().equals(opened.getSchema());
    }
}
