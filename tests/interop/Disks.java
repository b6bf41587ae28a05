import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;

/** Makes a node's directories slow or bad, through the library of tests/faults/preload.c. */
final class Disks {
    private static final int EIO = 5;

    private final Path file;
    private String rules = "";

    /** From the node's next start on. */
    Disks(Node node, String library) throws IOException {
        file = Path.of(node.data + ".faults").toAbsolutePath();
        node.environment.put("LD_PRELOAD", library);
        node.environment.put("NYALA_FAULTS", file.toString());
        mend();
    }

    void throttle(Path directory, long bytesPerSecond) throws IOException {
        store(rules + "throttle " + bytesPerSecond + " write " + directory.toFile().getCanonicalPath() + "\n");
    }

    void fail(Path directory) throws IOException {
        store(rules + "fail " + EIO + " open,read,write,sync " + directory.toFile().getCanonicalPath() + "\n");
    }

    void mend() throws IOException {
        store("");
    }

    private void store(String text) throws IOException {
        rules = text;
        Files.move(Files.writeString(Path.of(file + ".new"), text), file, StandardCopyOption.ATOMIC_MOVE);
    }
}
