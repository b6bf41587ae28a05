import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.lit;

import java.util.Map;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Writes, queries and reads the changes of the table `prices (item BIGINT PRIMARY KEY, price INT)`. */
public final class Prices {
    private Prices() {
    }

    /** The argument lists the masters: host:port,host:port. */
    public static void main(String[] arguments) {
        try (SparkSession spark = SparkSession.builder().appName("prices").getOrCreate()) {
            spark.sparkContext().setLogLevel("WARN");
            Map<String, String> prices = Map.of("kudu.master", arguments[0], "kudu.table", "prices");

            Dataset<Row> rows = spark.range(1000).select(col("id").as("item"), lit(10).as("price"));
            rows.write().format("kudu").options(prices).mode("append").save();
            Dataset<Row> dearer = rows.where("item < 2").withColumn("price", lit(11));
            dearer.write().format("kudu").options(prices).option("kudu.operation", "update").mode("append").save();

            spark.read().format("kudu").options(prices).load().createOrReplaceTempView("prices");
            spark.sql("SELECT price, count(*) AS items FROM prices GROUP BY price ORDER BY price").show();

            Dataset<Row> changes =
                spark.read().format("kudu").options(prices).option("kudu.table", "prices$changes").load();
            changes.where("_op IN (1, 2)").orderBy("item", "_ts", "_op").select("item", "_op", "price").show();
        }
    }
}
