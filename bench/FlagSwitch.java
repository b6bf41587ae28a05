import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** Sets flags over one connection, thousands of times a second. The Java client has no such call. */
final class FlagSwitch implements AutoCloseable {
    private static final int NEGOTIATION = -33;
    private static final int CONTEXT = -3;

    private final Socket socket;
    private int callId;

    FlagSwitch(String address) throws IOException {
        socket = new Socket(Programs.HOST, Integer.parseInt(address.split(":")[1]));
        socket.setTcpNoDelay(true);
        socket.getOutputStream().write("hrpc\t\0\0".getBytes(StandardCharsets.UTF_8));
        byte[] plain = field(4, field(2, "PLAIN"));
        exchange(field(3, NEGOTIATION), joined(field(1, 1), field(2, 1), plain));
        exchange(field(3, NEGOTIATION), joined(field(2, 2), field(3, "\0bench\0none"), plain));
        send(field(3, CONTEXT), new byte[0]);
    }

    /** The reply is not read, so the caller checks the effect. */
    void set(String name, String value) throws IOException {
        byte[] method = field(6, joined(field(1, "kudu.server.GenericService"), field(2, "SetFlag")));
        exchange(joined(field(3, callId++), method), joined(field(1, name), field(2, value)));
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }

    private void send(byte[] header, byte[] body) throws IOException {
        byte[] frame = joined(varint(header.length), header, varint(body.length), body);
        socket.getOutputStream().write(ByteBuffer.allocate(4 + frame.length).putInt(frame.length).put(frame).array());
    }

    private void exchange(byte[] header, byte[] body) throws IOException {
        send(header, body);
        DataInputStream replies = new DataInputStream(socket.getInputStream());
        replies.readFully(new byte[replies.readInt()]);
    }

    private static byte[] varint(long number) {
        byte low = (byte)(number & 127);
        return number >>> 7 == 0 ? new byte[] {low} : joined(new byte[] {(byte)(low | 128)}, varint(number >>> 7));
    }

    private static byte[] field(int number, long value) {
        return joined(varint(number << 3), varint(value));
    }

    private static byte[] field(int number, String text) {
        return field(number, text.getBytes(StandardCharsets.UTF_8));
    }

    private static byte[] field(int number, byte[] bytes) {
        return joined(varint(number << 3 | 2), varint(bytes.length), bytes);
    }

    private static byte[] joined(byte[]... parts) {
        ByteArrayOutputStream all = new ByteArrayOutputStream();
        for (byte[] part : parts) all.writeBytes(part);
        return all.toByteArray();
    }
}
