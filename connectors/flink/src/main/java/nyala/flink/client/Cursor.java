package nyala.flink.client;

import java.nio.ByteBuffer;
import java.util.Arrays;

/**
 * The place of the last row that was emitted. Every row moves it, but only a checkpoint pays for encoding it. A place
 * is a key and a count of further rows, which is 0 except among keys whose bytes the client does not give back.
 */
public final class Cursor {
    private byte[] place;
    private Projection projection;
    private Object[] cells;

    /** An empty place lies before the first row. */
    public Cursor(byte[] place) {
        this.place = place;
    }

    public void moveTo(Projection rowProjection, Object[] rowCells) {
        projection = rowProjection;
        cells = rowCells;
        place = null;
    }

    public byte[] place() {
        if (place == null) place = projection.placeOf(cells);
        return place;
    }

    static byte[] encode(byte[] key, long furtherRows) {
        return ByteBuffer.allocate(Long.BYTES + key.length).putLong(furtherRows).put(key).array();
    }

    static byte[] keyOf(byte[] place) {
        return place.length == 0 ? place : Arrays.copyOfRange(place, Long.BYTES, place.length);
    }

    static long furtherRowsOf(byte[] place) {
        return place.length == 0 ? 0 : ByteBuffer.wrap(place).getLong();
    }
}
