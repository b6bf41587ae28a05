package nyala.flink.table;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import nyala.flink.client.Timestamps;
import nyala.flink.testing.Flink;
import nyala.flink.testing.Job;
import nyala.flink.testing.Nyala;
import nyala.flink.testing.Outbox;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.types.Row;
import org.apache.flink.util.CollectionUtil;
import org.junit.jupiter.api.Test;

/** Flink SQL: the changelog source, the lookup source and the sink. */
class SqlTest {
    private static final Nyala NYALA = Nyala.shared();

    private final StreamTableEnvironment tables = StreamTableEnvironment.create(Flink.environment(1));

    private void declare(String name, String columns, String... options) {
        declare(tables, name, columns, options);
    }

    /** Options are names and values in turn. */
    private static void declare(TableEnvironment tables, String name, String columns, String... options) {
        StringBuilder with = new StringBuilder("'connector' = 'nyala', 'masters' = '" + NYALA.masters() + "'");
        for (int i = 0; i < options.length; i += 2) with.append(", '" + options[i] + "' = '" + options[i + 1] + "'");
        tables.executeSql("CREATE TABLE " + name + " (" + columns + ") WITH (" + with + ")");
    }

    private List<String> select(String query) {
        return CollectionUtil.iteratorToList(tables.executeSql(query).collect()).stream().map(Row::toString).toList();
    }

    private String failureOf(String insert) throws Exception {
        try (Job job = Job.of(tables.executeSql(insert))) {
            return job.failure();
        }
    }

    @Test
    void keepsAnAggregateUpToDate() throws Exception {
        NYALA.sql(
            "CREATE TABLE orders (id INT PRIMARY KEY, shop STRING, note STRING, amount INT) PARTITION BY HASH (id) "
            + "PARTITIONS 3; CREATE TABLE totals (shop STRING PRIMARY KEY, total BIGINT); "
            + "INSERT INTO orders VALUES (1, 'north', '', 10), (2, 'north', '', 5), (3, 'south', '', 1)");
        declare("orders", "id INT PRIMARY KEY NOT ENFORCED, shop STRING, note STRING, amount INT");
        declare("totals", "shop STRING PRIMARY KEY NOT ENFORCED, total BIGINT");
        try (Job job = Job.of(tables.executeSql("INSERT INTO totals SELECT shop, sum(amount) FROM orders "
                                                + "/*+ OPTIONS('scan.consumer' = 'totals') */ GROUP BY shop"))) {
            job.await(() -> assertThat(NYALA.rows("totals")).containsExactly("north,15", "south,1"));
            NYALA.sql("UPDATE orders SET shop = 'west' WHERE id = 2; DELETE FROM orders WHERE id = 3");
            job.await(() -> assertThat(NYALA.rows("totals")).containsExactly("north,10", "west,5"));
            assertThat(NYALA.hold("orders", "totals")).isPositive();
        }
    }

    @Test
    void readsChangesFromATimestampWithTheirTimes() throws Exception {
        NYALA.sql("CREATE TABLE stamped (id INT PRIMARY KEY, other INT, v INT); INSERT INTO stamped VALUES (1, 0, 10)");
        long from = NYALA.now("stamped");
        NYALA.sql("UPDATE stamped SET v = 11");
        long at = Long.parseLong(NYALA.sql("SELECT max(_ts) FROM stamped$changes").get(0));
        declare("stamped",
                "id INT, commit_time TIMESTAMP_LTZ(6) METADATA VIRTUAL, other INT, v INT, "
                    + "ts BIGINT METADATA FROM 'commit_timestamp' VIRTUAL",
                "scan.mode", "timestamp", "scan.timestamp", "" + from);
        Outbox<Row> outbox = new Outbox<>();
        DataStream<Row> rows = tables.toChangelogStream(tables.sqlQuery("SELECT ts, v, commit_time FROM stamped"));
        outbox.collect(rows);
        try (Job job = Job.start(rows.getExecutionEnvironment())) {
            String time = Timestamps.toInstant(at) + "]";
            List<String> update = List.of("-U[" + at + ", 10, " + time, "+U[" + at + ", 11, " + time);
            job.await(() -> assertThat(outbox.records()).map(Row::toString).isEqualTo(update));
        }
    }

    @Test
    void everyTypeSurvivesASnapshotAnExactlyOnceSinkAndABatchJob() throws Exception {
        String columns = "(id INT PRIMARY KEY, a BOOLEAN, b TINYINT, c SMALLINT, d BIGINT, e FLOAT, f DOUBLE, "
                         + "g DECIMAL(38,3), h STRING, i VARCHAR(3), j BINARY, k DATE, l TIMESTAMP, m TIMESTAMP) "
                         + "PARTITION BY HASH (id) PARTITIONS 3;";
        NYALA.sql("CREATE TABLE typed " + columns + "CREATE TABLE typed_copy " + columns +
                  "INSERT INTO typed (id) VALUES (1); INSERT INTO typed VALUES (2, true, -128, 32767, "
                  + "-9223372036854775808, -0.0, 'NaN', 123456789012345678.901, 'a''b', '日本語', 'a\\x00\\xFF', "
                  + "'1582-10-10', '1969-12-31 23:59:59.999999', '2025-10-26 02:30:00+02'), "
                  + "(3, false, 0, 0, 0, 'inf', -0.0, 0, '', '', '', '9999-12-31', '0001-01-01', '1970-01-01')");
        String declared = "id INT PRIMARY KEY NOT ENFORCED, a BOOLEAN, b TINYINT, c SMALLINT, d BIGINT, e FLOAT, "
                          + "f DOUBLE, g DECIMAL(38,3), h STRING, i VARCHAR(3), j BYTES, k DATE, l TIMESTAMP(6), "
                          + "m TIMESTAMP_LTZ(6)";
        TableEnvironment batch = TableEnvironment.create(EnvironmentSettings.inBatchMode());
        batch.getConfig().set("parallelism.default", "2");
        declare(batch, "typed", declared, "scan.mode", "snapshot");
        declare(batch, "typed_copy", declared, "sink.exactly-once", "true");
        batch.executeSql("INSERT INTO typed_copy SELECT * FROM typed").await();
        assertThat(NYALA.sql("SELECT * FROM typed_copy ORDER BY id"))
            .hasSize(3)
            .isEqualTo(NYALA.sql("SELECT * FROM typed ORDER BY id"));
    }

    @Test
    void looksRowsUpByKeyOrByOtherColumns() throws Exception {
        NYALA.sql(
            "CREATE TABLE people (id INT PRIMARY KEY, unused INT, name STRING, team VARCHAR(3)) PARTITION BY HASH "
            + "(id) PARTITIONS 2; INSERT INTO people VALUES (1, 0, 'Ann', 'red'), (2, 0, 'Bo', 'red')");
        declare("people", "id BIGINT, unused INT, name STRING, team STRING");
        declare("cached", "id BIGINT, name STRING, team STRING", "table", "people", "lookup.cache", "PARTIAL",
                "lookup.partial-cache.max-rows", "10");
        tables.executeSql("CREATE VIEW visits AS SELECT *, PROCTIME() AS seen FROM (VALUES (2, 'red'), "
                          + "(5000000000, 'purple'), (CAST(NULL AS BIGINT), 'red')) v (id, team)");
        assertThat(select("SELECT v.id, p.name, mate.name FROM visits v "
                          + "LEFT JOIN people FOR SYSTEM_TIME AS OF v.seen p ON p.id = v.id "
                          + "LEFT JOIN cached FOR SYSTEM_TIME AS OF v.seen mate ON mate.team = v.team"))
            .containsExactlyInAnyOrder("+I[2, Bo, Ann]", "+I[2, Bo, Bo]", "+I[5000000000, null, null]",
                                       "+I[null, null, Ann]", "+I[null, null, Bo]");
    }

    @Test
    void aColumnListAndMetadataSayWhatEachRowDoes() throws Exception {
        NYALA.sql("CREATE TABLE steered (id INT PRIMARY KEY, a STRING, b STRING, c STRING DEFAULT 'default'); "
                  + "INSERT INTO steered VALUES (1, 'a', 'b', 'c'), (2, 'a', 'b', 'c'), (3, 'a', 'b', 'c')");
        declare("steered",
                "op STRING METADATA FROM 'operation', id INT, twice AS id * 2, untouched ARRAY<STRING> METADATA, "
                    + "c STRING, alias STRING, b STRING, consistency STRING METADATA, "
                    + "propagated_timestamp BIGINT METADATA",
                "sink.fields-by-column", "a:alias");
        String none = "CAST(NULL AS ARRAY<STRING>)";
        tables
            .executeSql("INSERT INTO steered (op, id, untouched, alias, b, consistency, propagated_timestamp) VALUES "
                        + "('update', 1, ARRAY['b'], 'A', 'B', 'commit_wait', 1), "
                        + "('delete', 2, " + none + ", 'A', 'B', 'client_propagated', 1), "
                        + "('insert', 3, " + none + ", 'A', 'B', 'client_propagated', 1), "
                        + "('upsert', 4, " + none + ", 'A', 'B', 'client_propagated', 1)")
            .await();
        assertThat(NYALA.rows("steered")).containsExactly("1,A,b,c", "3,a,b,c", "4,A,B,default");
    }

    @Test
    void aWrongDeclarationIsNamed() throws Exception {
        NYALA.sql("CREATE TABLE plain (id INT PRIMARY KEY, v INT); INSERT INTO plain VALUES (1, 300)");
        declare("plain", "id INT, v INT");
        declare("wrong_key", "id INT, v INT PRIMARY KEY NOT ENFORCED", "table", "plain");
        declare("misspelt", "id INT, w INT", "table", "plain");
        declare("narrow", "id INT, v TINYINT", "table", "plain", "scan.mode", "snapshot");
        declare("listy", "id INT, v ARRAY<INT>", "table", "plain");
        assertThat(failureOf("INSERT INTO wrong_key VALUES (1, 1)")).contains("is [id], but [v] is declared");
        assertThat(failureOf("INSERT INTO misspelt VALUES (1, 1)")).contains("there is no column 'w' among [id, v]");
        assertThat(failureOf("INSERT INTO plain SELECT * FROM narrow"))
            .contains("column 'v': the Integer 300 does not fit");
        assertThatThrownBy(() -> select("SELECT * FROM listy")).hasStackTraceContaining("has no type for ARRAY<INT>");
        assertThatThrownBy(() -> tables.executeSql("INSERT INTO misspelt SELECT * FROM plain"))
            .hasStackTraceContaining("declare the PRIMARY KEY of 'plain'");
    }
}
