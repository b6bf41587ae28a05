package nyala.flink.testing;

import static nyala.flink.testing.Waiting.await;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;

/** A process of `nyala serve` on loopback. It keeps its ports and its folder when it is started again. */
public final class Node {
    static final String PROGRAM = System.getProperty("nyala.bin");
    private static final Set<Integer> takenPorts = new HashSet<>();

    final String master;
    final int tabletServerPort;
    private final List<String> command = new ArrayList<>();
    private final Path folder;
    private final Path log;
    private Process process;

    Node(Path folder, List<String> flags) throws IOException {
        int masterPort = freePort();
        master = "127.0.0.1:" + masterPort;
        tabletServerPort = freePort();
        this.folder = folder;
        log = Path.of(folder + ".log");
        command.addAll(List.of(PROGRAM, "serve", folder.toString()));
        command.addAll(List.of("--master-port", "" + masterPort, "--tserver-port", "" + tabletServerPort));
        command.addAll(flags);
    }

    /** Returns once it serves. */
    public void start() throws Exception {
        long startCount = countStarts();
        process = new ProcessBuilder(command)
                      .redirectErrorStream(true)
                      .redirectOutput(ProcessBuilder.Redirect.appendTo(log.toFile()))
                      .start();
        await(() -> {
            checkAlive();
            assertThat(countStarts()).isGreaterThan(startCount);
        });
    }

    /** With SIGKILL. Fails if it had ended by itself. */
    public void kill() throws IOException {
        checkAlive();
        abandon();
    }

    /** Through File, which unlike Files.walk does not mind a name that vanishes meanwhile. */
    public long countRowsetFiles() {
        Stream<String[]> folders = Arrays.stream(folder.resolve("tablets").toFile().listFiles()).map(File::list);
        return folders.filter(Objects::nonNull).flatMap(Arrays::stream).filter(name -> name.endsWith(".rows")).count();
    }

    void abandon() {
        if (process != null) process.destroyForcibly().onExit().join();
        process = null;
    }

    void checkAlive() throws IOException {
        if (process != null && !process.isAlive())
            throw new IOException("a server ended with status " + process.exitValue() + "; see " + log);
    }

    private long countStarts() throws IOException {
        if (!Files.exists(log)) return 0;
        List<String> lines = Files.readAllLines(log, StandardCharsets.ISO_8859_1);
        return lines.stream().filter(line -> line.startsWith("Serving ")).count();
    }

    /** Below the range that outgoing connections use, so that none takes the port during a restart. */
    private static synchronized int freePort() throws IOException {
        for (int tries = 1;; tries++) {
            int port = ThreadLocalRandom.current().nextInt(20000, 32000);
            try (ServerSocket socket = new ServerSocket(port, 1, InetAddress.getLoopbackAddress())) {
                if (takenPorts.add(port)) return socket.getLocalPort();
            } catch (IOException taken) {
                if (tries >= 100) throw taken;
            }
        }
    }
}
