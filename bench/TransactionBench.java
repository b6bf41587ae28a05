import java.nio.file.Path;

/** Usage: TransactionBench kudu|nyala FOLDER LINEITEM_FILE. */
final class TransactionBench {
    private TransactionBench() {
    }

    public static void main(String[] arguments) throws Exception {
        Path folder = Path.of(arguments[1]);
        try (Server server = arguments[0].equals("kudu")
                                 ? Server.kudu(folder, "--log_force_fsync_all=true", "--txn_manager_enabled=true",
                                               "--enable_txn_system_client_init=true",
                                               "--txn_manager_status_table_num_replicas=1",
                                               "--undefok=txn_manager_enabled,txn_manager_status_table_num_replicas,"
                                                   + "enable_txn_system_client_init")
                                 : Server.nyala(folder)) {
            ServerBench.insertInTransaction(server.start(), Lineitem.read(Path.of(arguments[2])));
        }
    }
}
