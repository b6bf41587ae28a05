package nyala.flink.manual;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.invoke.MethodHandles;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import nyala.flink.testing.Nyala;

/** The examples of docs/flink.md, as the page has them now. Each is named by its start. */
final class Page {
    /** Maven runs the tests in connectors/flink. */
    static final Path ROOT = Path.of("../..").toAbsolutePath().normalize();
    static final String CLASS_PATH = System.getProperty("java.class.path");
    private static final Path TEMPLATE = Path.of("src/test/resources/example.template");
    private static int programCount;

    private Page() {
    }

    static String block(String start) throws IOException {
        return only("(?ms)^```\\w+\\n(" + Pattern.quote(start) + ".*?)^```$");
    }

    /** A command of one line. */
    static String command(String start) throws IOException {
        return only("(?m)^(" + Pattern.quote(start) + ".*)");
    }

    static String only(String pattern) throws IOException {
        String text = Files.readString(ROOT.resolve("docs/flink.md"));
        List<String> found = Pattern.compile(pattern).matcher(text).results().map(match -> match.group(1)).toList();
        assertThat(found).as("%s in docs/flink.md", pattern).hasSize(1);
        return found.get(0);
    }

    /** Compiles a method and calls it. Its class joins this one's loader, where the cluster's tasks find it too. */
    @SuppressWarnings("unchecked")
    static <T> T call(String parameters, String body, Object... arguments) throws Exception {
        String name = "Example" + ++programCount;
        Path folder = Files.createTempDirectory(Nyala.WORK, "example-");
        String program = Files.readString(TEMPLATE).formatted(name, parameters, body);
        Path source = Files.writeString(folder.resolve(name + ".java"), program);
        ByteArrayOutputStream errors = new ByteArrayOutputStream();
        int status = ToolProvider.getSystemJavaCompiler().run(null, null, errors, "-proc:none", "-Werror",
                                                              "-Xlint:all,-classfile,-path", "-cp", CLASS_PATH,
                                                              source.toString());
        assertThat(status).as("%s", errors).isZero();
        Class<?> compiled = MethodHandles.lookup().defineClass(Files.readAllBytes(folder.resolve(name + ".class")));
        var methods = Stream.of(compiled.getDeclaredMethods()).filter(method -> method.getName().equals("run"));
        return (T)methods.findAny().orElseThrow().invoke(null, arguments);
    }
}
