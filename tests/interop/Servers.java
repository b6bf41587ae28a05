import java.io.IOException;
import java.util.List;

/** What a benchmark needs of one server, or of a cluster. */
interface Servers {
    /** The processes whose use of the machine counts. */
    List<ProcessHandle> measured();

    void checkAlive() throws IOException;

    /** On every tablet server. */
    void setFlag(String name, String value) throws IOException, InterruptedException;

    String flag(String name) throws IOException, InterruptedException;

    static void setFlag(String tabletServer, String name, String value) throws IOException, InterruptedException {
        Programs.output(Programs.kudu("kudu"), "tserver", "set_flag", tabletServer, name, value, "--force");
    }

    static String flag(String tabletServer, String name) throws IOException, InterruptedException {
        return Programs
            .output(Programs.kudu("kudu"), "tserver", "get_flags", tabletServer, "--flags=" + name, "--format=csv")
            .lines()
            .filter(line -> line.startsWith(name + ","))
            .findFirst()
            .orElseThrow(() -> new IOException("the server has no flag " + name))
            .split(",")[1];
    }
}
