import java.io.IOException;
import java.io.InputStream;
import java.net.Proxy;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.kudu.client.CreateTableOptions;
import org.apache.kudu.client.KuduSession;
import org.apache.kudu.client.KuduTable;
import org.apache.kudu.client.SessionConfiguration.FlushMode;

/** Usage: MetricsBench nyala FOLDER cost PAIRS, or MetricsBench kudu|nyala FOLDER scrape TABLETS. Prints JSON lines. */
final class MetricsBench {
    private static final int TABLETS = 4;
    private static final int TABLE_TABLETS = 50; // Kudu creates at most 60 at once.
    private static final int WARM_UP_SLICES = 200;
    private static final int SCRAPES = 11;
    private static final int CHEAP_SCRAPES = 200;
    private static final int IDLE_SECONDS = 10;
    private static final String CHARTED =
        "?metrics=rows_inserted,rows_updated,rows_deleted,rows_upserted,on_disk_size,on_disk_data_size";

    private final Server server;
    private final String web;
    private long nextId;

    private MetricsBench(Server server) throws IOException, InterruptedException {
        this.server = server;
        String list = Programs.output(Programs.kudu("kudu"), "tserver", "list", server.master,
                                      "--columns=http-addresses", "--format=csv");
        web = "http://" + list.lines().filter(line -> line.startsWith(Programs.HOST)).findFirst().orElseThrow();
    }

    public static void main(String[] arguments) throws Exception {
        Path folder = Path.of(arguments[1]);
        int count = Integer.parseInt(arguments[3]);
        boolean isCost = arguments[2].equals("cost");
        String[] flags = {"--webserver_port=0", "--metrics_history_step_sec=" + (isCost ? 1 : 5)};
        try (Server server = arguments[0].equals("kudu") ? Server.kudu(folder) : Server.nyala(folder, flags)) {
            MetricsBench bench = new MetricsBench(server.start());
            if (isCost) bench.measureCost(count);
            else bench.measureScrapes(count);
        }
    }

    private KuduTable create(String name, int tablets) throws IOException {
        var options = new CreateTableOptions().addHashPartitions(Counting.KEY, tablets).setNumReplicas(1);
        return server.client().createTable(name, Counting.SCHEMA, options);
    }

    private void write(KuduTable table, int batches, int batchRows) throws IOException {
        KuduSession session = server.client().newSession();
        session.setFlushMode(FlushMode.MANUAL_FLUSH);
        for (int batch = 0; batch < batches; batch++) {
            for (int row = 0; row < batchRows; row++) session.apply(Counting.filled(table.newInsert(), nextId++));
            session.flush().forEach(Counting::checkAccepted);
        }
        session.close();
    }

    private byte[] get(String path) throws IOException {
        try (InputStream body = URI.create(web + path).toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
            return body.readAllBytes();
        }
    }

    /** From the scheduler's count of nanoseconds, since the usual one goes in steps of 10 ms. */
    private double cpuSeconds() throws IOException {
        long nanoseconds = 0;
        try (Stream<Path> threads = Files.list(Path.of("/proc/" + server.tabletProcess().pid(), "task"))) {
            for (Path thread : threads.toList())
                nanoseconds += Long.parseLong(Files.readString(thread.resolve("schedstat")).split(" ")[0]);
        } catch (NoSuchFileException ended) {
            throw new IOException("a thread of the server has ended, and its time with it", ended);
        }
        return nanoseconds / 1e9;
    }

    private void measureCost(int pairs) throws IOException, InterruptedException {
        try (FlagSwitch flags = new FlagSwitch(server.master)) {
            flags.set("minloglevel", "1");
            compareSlices("single", flags, pairs, 10, 1);
            compareSlices("batches", flags, pairs / 2, 2, 1000);
        }
        Meter.settle(server);
        double before = cpuSeconds();
        for (int i = 0; i < CHEAP_SCRAPES; i++) get("/prometheus");
        double scrape = (cpuSeconds() - before) / CHEAP_SCRAPES;
        double step = (idleCpuSeconds(true) - idleCpuSeconds(false)) / IDLE_SECONDS;
        System.out.printf(Locale.ROOT, "{\"work\": \"periodic\", \"scrape\": %.9f, \"step\": %.9f}%n", scrape, step);
    }

    private double idleCpuSeconds(boolean isOn) throws IOException, InterruptedException {
        server.setFlag("metrics_enabled", "" + isOn);
        double before = cpuSeconds();
        Thread.sleep(IDLE_SECONDS * 1000);
        return cpuSeconds() - before;
    }

    /** Each pair is the same short work with metrics and without, in a random order, so that drift cancels. */
    private void compareSlices(String work, FlagSwitch flags, int pairs, int batches, int batchRows)
        throws IOException, InterruptedException {
        KuduTable table = create(work, TABLETS);
        nextId = 0;
        write(table, WARM_UP_SLICES * batches, batchRows);
        long countedRows = nextId;
        Random random = new Random(1);
        for (int pair = 0; pair < pairs; pair++) {
            double[] cpu = new double[2];
            long wall = 0;
            for (int isOn : random.nextBoolean() ? List.of(0, 1) : List.of(1, 0)) {
                flags.set("metrics_enabled", "" + isOn);
                double before = cpuSeconds();
                wall = System.nanoTime();
                write(table, batches, batchRows);
                wall = System.nanoTime() - wall;
                cpu[isOn] = cpuSeconds() - before;
            }
            countedRows += (long)batches * batchRows;
            System.out.printf(Locale.ROOT, "{\"work\": \"%s-%d\", \"off\": %.9f, \"on\": %.9f, \"wall\": %.9f}%n", work,
                              pair, cpu[0], cpu[1], wall / 1e9);
        }
        flags.set("metrics_enabled", "true");
        String wanted = "nyala_tablet_rows_inserted_total{table=\"" + work + "\"} " + countedRows + "\n";
        if (!new String(get("/prometheus?by=table"), StandardCharsets.UTF_8).contains(wanted))
            throw new AssertionError("the server did not count exactly the slices with metrics: " + wanted);
        Counting.check(server.client(), table, nextId);
        server.client().deleteTable(work);
    }

    private void measureScrapes(int tablets) throws IOException, InterruptedException {
        int made = 0;
        for (; made < tablets; made += TABLE_TABLETS) write(create("t" + made, TABLE_TABLETS), 1, 10 * TABLE_TABLETS);
        Meter.flushAll(server);
        timeScrapes("all", "/metrics", made);
        timeScrapes("same", "/metrics" + CHARTED, made);
    }

    private void timeScrapes(String work, String path, int tablets) throws IOException {
        String text = new String(get(path), StandardCharsets.UTF_8);
        long found =
            Pattern.compile("\"table_name\": \"t\\d+\",?\\s+\"(table_id|partition)").matcher(text).results().count();
        if (found != tablets) throw new AssertionError(path + " has " + found + " tablets, not " + tablets);
        double[] seconds = new double[SCRAPES];
        for (int i = 0; i < SCRAPES; i++) {
            long start = System.nanoTime();
            get(path);
            seconds[i] = (System.nanoTime() - start) / 1e9;
        }
        Arrays.sort(seconds);
        System.out.printf(Locale.ROOT, "{\"work\": \"%s\", \"tablets\": %d, \"seconds\": %f, \"bytes\": %d}%n", work,
                          tablets, seconds[SCRAPES / 2], text.length());
    }
}
