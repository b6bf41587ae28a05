import static org.apache.spark.sql.functions.col;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.spark.sql.DataFrameReader;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.SparkPlan;
import scala.collection.JavaConverters;

/** Apache Kudu's stock Spark connector against three nodes. Spark's own rows, and Nyala's SQL, judge what it reads. */
final class SparkChecks {
    private static final int ROWS = 100_000;
    private static final int TABLETS = 3;
    private static final String REPLICATED =
        " PARTITION BY HASH PARTITIONS " + TABLETS + " TBLPROPERTIES ('kudu.num_tablet_replicas' = '3')";

    private final Cluster cluster;
    private final SparkSession spark;

    private SparkChecks(Cluster cluster, SparkSession spark) {
        this.cluster = cluster;
        this.spark = spark;
    }

    /** The argument is a folder. It runs in the root of the checkout. */
    public static void main(String[] arguments) throws Exception {
        try (Cluster cluster = Cluster.served(Path.of(arguments[0]), 3).start();
             SparkSession spark = SparkSession.builder().config("spark.sql.shuffle.partitions", 2).getOrCreate()) {
            spark.sparkContext().setLogLevel("OFF");
            SparkChecks checks = new SparkChecks(cluster, spark);
            checks.everyTypeReturnsAsWritten();
            checks.filtersArePushedDown();
            checks.everyOperationAndItsChanges();
            checks.tokensSplitAndOutliveAServer();
            checks.theExampleRuns();
            checks.theScalaRunsInSparksShell(Path.of(arguments[0]));
        }
        System.out.println("spark: passed");
    }

    private static void expect(Object wanted, Object got, String what) {
        if (!Objects.equals(wanted, got)) throw new AssertionError(what + ": " + got + " instead of " + wanted);
    }

    private String sql(String text) throws IOException, InterruptedException {
        String csv = Programs.output(Programs.nyala(), "sql", "kudu://" + cluster.masters(), "--format=csv", text);
        return csv.lines().skip(1).collect(Collectors.joining(" "));
    }

    private DataFrameReader reader(String table) {
        return spark.read().format("kudu").option("kudu.master", cluster.masters()).option("kudu.table", table);
    }

    private void write(Dataset<Row> rows, String table, String operation) {
        rows.write()
            .format("kudu")
            .option("kudu.master", cluster.masters())
            .option("kudu.table", table)
            .option("kudu.operation", operation)
            .mode("append")
            .save();
    }

    private static String lines(Dataset<Row> rows) {
        return rows.collectAsList().stream().map(row -> row.mkString(",")).collect(Collectors.joining(" "));
    }

    private static String fingerprint(Dataset<Row> rows) {
        return lines(rows.selectExpr("count(*)", "bit_xor(xxhash64(*))"));
    }

    private Dataset<Row> wideRows() {
        return spark.range(ROWS).selectExpr(
            "id", "id % 2 = 0 AS flag", "tinyint(id % 100) AS tiny", "smallint(id % 30000) AS small",
            "if(id % 7 = 0, NULL, int(id * 3)) AS n", "float(id / 8) AS f", "id / 3 AS d",
            "CAST(id / 100 AS DECIMAL(24, 3)) AS m", "concat('é', md5(string(id))) AS s", "unhex(hex(id)) AS b",
            "date_add(DATE '2020-01-01', int(id % 999)) AS born", "timestamp_micros(id * 1000003) AS seen");
    }

    private void everyTypeReturnsAsWritten() throws IOException, InterruptedException {
        sql("CREATE TABLE wide (id BIGINT PRIMARY KEY, flag BOOLEAN, tiny TINYINT, small SMALLINT, n INT, f FLOAT, "
            + "d DOUBLE, m DECIMAL(24,3), s STRING, b BINARY, born DATE, seen TIMESTAMP)" + REPLICATED);
        write(wideRows(), "wide", "insert");
        expect(fingerprint(wideRows()), fingerprint(reader("wide").load()), "the rows that were written");
        reader("wide").load().createOrReplaceTempView("wide");
        String query = "SELECT tiny, count(n), sum(m), max(s), min(born) FROM wide WHERE flag GROUP BY 1 ORDER BY 1";
        expect(sql(query), lines(spark.sql(query)), "a query in both engines");
    }

    private void filtersArePushedDown() {
        for (String filter : List.of("id = 77", "id IN (1, 5, 99999)", "n IS NULL AND id < 700", "s LIKE 'éab%'",
                                     "m >= 12.5 AND m < 13", "born = DATE '2020-02-01' AND tiny > 50", "d <= 2.0",
                                     "seen < TIMESTAMP '1970-01-01 00:01:00'")) {
            Dataset<Row> found = spark.sql("SELECT id, s FROM wide WHERE " + filter);
            List<Row> rows = found.collectAsList();
            List<Row> wanted = wideRows().where(filter).select("id", "s").collectAsList();
            if (wanted.isEmpty() || rows.size() != wanted.size() || !rows.containsAll(wanted))
                throw new AssertionError(filter + " gave " + rows.size() + " rows, and not the " + wanted.size());
            SparkPlan scan = JavaConverters.seqAsJavaList(found.queryExecution().executedPlan().collectLeaves()).get(0);
            expect((long)rows.size(), scan.metrics().apply("numOutputRows").value(), "rows sent for " + filter);
        }
    }

    private Dataset<Row> pairs(String values) {
        return spark.sql("SELECT * FROM VALUES " + values + " AS pairs(k, v)");
    }

    private void expectRefusal(Dataset<Row> rows, String operation, String words) {
        try {
            write(rows, "t", operation);
        } catch (Exception refusal) { // Scala throws checked exceptions without declaring them.
            if (refusal.getMessage().contains(words)) return;
            throw refusal;
        }
        throw new AssertionError(operation + " was not refused");
    }

    private void everyOperationAndItsChanges() throws IOException, InterruptedException {
        sql("CREATE TABLE t (k INT PRIMARY KEY, v STRING)" + REPLICATED);
        write(pairs("(1, 'a'), (2, 'b'), (3, 'c')"), "t", "insert");
        Thread.sleep(2); // Spark names snapshots in milliseconds.
        long insertedMs = System.currentTimeMillis();
        expectRefusal(pairs("(1, 'x')"), "insert", "already present");
        expectRefusal(pairs("(9, 'x')"), "update", "not found");
        expectRefusal(pairs("(9, 'x')").select("k"), "delete", "not found");
        write(pairs("(1, 'x'), (4, 'd')"), "t", "insert_ignore");
        write(pairs("(1, 'A')"), "t", "update");
        write(pairs("(2, 'B'), (9, 'x')"), "t", "update_ignore");
        write(pairs("(2, 'B'), (5, 'e')"), "t", "upsert");
        write(pairs("(3, 'x')").select("k"), "t", "delete");
        write(pairs("(4, 'x'), (9, 'x')").select("k"), "t", "delete_ignore");
        reader("t").load().createOrReplaceTempView("t");
        spark.sql("INSERT INTO t VALUES (6, 'f')");
        expect("1,A 2,B 5,e 6,f", sql("SELECT * FROM t ORDER BY k"), "the table after every operation");

        Dataset<Row> earlier = reader("t").option("kudu.snapshotTimestampMs", insertedMs).load();
        expect("1,a 2,b 3,c", lines(earlier.orderBy("k")), "an earlier snapshot");
        Dataset<Row> changes = reader("t$changes").load().where(col("_ts").geq(insertedMs * 1000 << 12));
        expect("1,1,a 1,2,A 2,1,b 2,2,B 3,3,c 4,0,d 4,3,d 5,0,e 6,0,f",
               lines(changes.orderBy("k", "_ts", "_op").select("k", "_op", "v")), "the changes since");
    }

    private void tokensSplitAndOutliveAServer() throws IOException, InterruptedException {
        Programs.output(Programs.nyala(), "compact", "kudu://" + cluster.masters(), "wide");
        String wanted = fingerprint(wideRows());
        for (String table : List.of("wide", "wide$changes")) {
            Dataset<Row> split = reader(table).option("kudu.splitSizeBytes", 200_000).load().drop("_ts", "_op");
            int tasks = split.rdd().getNumPartitions();
            if (tasks < 3 * TABLETS) throw new AssertionError(table + " is split into only " + tasks + " tasks");
            expect(wanted, fingerprint(split), "the split scan of " + table);
        }
        Node lost = cluster.leaderOf("wide");
        lost.kill();
        expect(wanted, fingerprint(reader("wide").option("kudu.faultTolerantScan", true).load()), "with a server down");
        cluster.start();
    }

    /** The text of docs/spark.md from a line that starts so, up to the end given. */
    private static String fromThePage(String start, String end) throws IOException {
        Pattern pattern = Pattern.compile("(?ms)^" + Pattern.quote(start) + ".*?(?=" + Pattern.quote(end) + ")");
        Matcher found = pattern.matcher(Files.readString(Path.of("docs/spark.md")));
        if (!found.find()) throw new AssertionError("no line of docs/spark.md starts with " + start);
        return found.group();
    }

    private String forOurCluster(String example, String masters) {
        if (!example.contains(masters)) throw new AssertionError(masters + " is not in " + example);
        return example.replace(masters, cluster.masters());
    }

    private void theExampleRuns() throws IOException, InterruptedException {
        sql(fromThePage("nyala sql db", "\n").split("\"")[1]);
        String command = forOurCluster(fromThePage("scripts/spark", "\n"), "localhost:7051");
        String shown = Programs.output("bash", "-c", command).replace(" ", "");
        for (String line : List.of("|10|998|", "|11|2|", "|0|1|10|", "|1|2|11|"))
            if (!shown.contains(line)) throw new AssertionError("the example did not show " + line + ":\n" + shown);
    }

    /** On the table that the example leaves. Maven has fetched the package that the page has spark-shell fetch. */
    private void theScalaRunsInSparksShell(Path folder) throws IOException, InterruptedException {
        String classPath = System.getProperty("java.class.path");
        String[] named = fromThePage("spark-shell --packages ", "\n").split("[ :]");
        String jar = String.join("/", named[2].replace('.', '/'), named[3], named[4]) + "/";
        if (!classPath.contains(jar)) throw new AssertionError("the page names " + jar + ", which is not tested");

        String scala = forOurCluster(fromThePage("val prices", "```"), "m1:7051,m2:7051,m3:7051");
        // The shell goes on after an error, so the example is one block, and only its end exits with 0.
        Path script = Files.writeString(folder.resolve("page.scala"), "{\n" + scala + "sys.exit(0)\n}\nsys.exit(1)\n");
        String counts = sql("SELECT price, count(*) FROM prices WHERE item < 500 GROUP BY price");
        List<String> command = new ArrayList<>(List.of("java", "-cp", classPath, "-Dscala.usejavacp=true"));
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.addAll(List.of("-Duser.home=" + folder, "org.apache.spark.repl.Main", "-I", script.toString()));
        String shown = Programs.output(command.toArray(String[] ::new)).replace(" ", "");
        for (String row : counts.split(" "))
            if (!shown.contains("|" + row.replace(',', '|') + "|"))
                throw new AssertionError("the shell did not show " + row + ":\n" + shown);
        expect("1,12 5000,7", sql("FROM prices WHERE item IN (1, 5000) ORDER BY item"), "the rows that Scala wrote");
    }
}
