package nyala.flink.client;

/** The key of the last row that was emitted. Every row moves it, but only a checkpoint pays for encoding it. */
public final class Cursor {
    private byte[] key;
    private Projection projection;
    private Object[] cells;

    /** An empty key lies before the first row. */
    public Cursor(byte[] key) {
        this.key = key;
    }

    public void moveTo(Projection rowProjection, Object[] rowCells) {
        projection = rowProjection;
        cells = rowCells;
        key = null;
    }

    public byte[] key() {
        if (key == null) key = projection.encodeKey(cells);
        return key;
    }
}
