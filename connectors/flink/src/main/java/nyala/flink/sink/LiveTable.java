package nyala.flink.sink;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import nyala.flink.row.Columns;
import nyala.flink.row.MappingException;
import org.apache.kudu.client.KuduClient;
import org.apache.kudu.client.KuduException;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.Operation;

/** The sink's table as it was last opened, with the bindings that were made for that definition. */
final class LiveTable implements AutoCloseable {
    private static final int BINDINGS_MAX = 1024;

    private final KuduClient client;
    private final SinkSettings settings;
    private final Map<Columns, Binding> bindings = new HashMap<>();
    private KuduTable table;
    private Columns lastFields;
    private Binding lastBinding;

    LiveTable(SinkSettings settings) throws KuduException {
        this.settings = settings;
        client = settings.address().connect();
        try {
            open();
        } catch (KuduException | RuntimeException failure) {
            client.close();
            throw failure;
        }
    }

    KuduClient client() {
        return client;
    }

    /** Also makes the client forget which ranges were missing. */
    void open() throws KuduException {
        KuduTable opened = client.openTable(settings.address().table());
        if (settings.check() != null) settings.check().check(opened.getSchema());
        boolean isSame = table != null && table.getTableId().equals(opened.getTableId()) &&
                         table.getSchema().equals(opened.getSchema());
        if (isSame) return;
        table = opened;
        bindings.clear();
        lastFields = null;
    }

    Binding bindingOf(Write write) {
        Columns fields = write.fields().columns();
        if (fields != lastFields) {
            if (bindings.size() >= BINDINGS_MAX) bindings.clear();
            lastBinding = bindings.computeIfAbsent(fields, key -> new Binding(table, key, settings.fieldsByColumn()));
            lastFields = fields;
        }
        return lastBinding;
    }

    /** Opens the table again first, if a field has no column: one may have been added for it. */
    List<Operation> toOperations(List<Write> writes) throws KuduException {
        if (!withNewestColumns(() -> writes.stream().allMatch(write -> bindingOf(write).usesAllFields()))) open();
        return withNewestColumns(() -> writes.stream().map(write -> bindingOf(write).toOperation(write)).toList());
    }

    /** Opens the table again first, if the write has fields that are new. */
    Write resolve(Write write) throws KuduException {
        Columns fields = write.fields().columns();
        if (fields != lastFields && !bindings.containsKey(fields)) open();
        return withNewestColumns(() -> bindingOf(write).resolve(write));
    }

    @Override
    public void close() throws KuduException {
        client.close();
    }

    /** A name or a value is refused only by the table as it is now. */
    private <T> T withNewestColumns(Supplier<T> mapping) throws KuduException {
        try {
            return mapping.get();
        } catch (MappingException perhapsOutdated) {
            open();
        }
        try {
            return mapping.get();
        } catch (MappingException misfit) {
            throw misfit.at("table '" + table.getName() + "'");
        }
    }
}
