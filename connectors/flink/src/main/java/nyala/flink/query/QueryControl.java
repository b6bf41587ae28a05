package nyala.flink.query;

/** Every reader emits one of these before its rows of a query, and one after them. */
public final class QueryControl {
    /** FAILED takes the place of END if the query went to the error output after its start. */
    public enum Kind { START, END, FAILED }

    public Kind kind;
    public String query;
    /** The text of the option CONTROLTUPLE_MESSAGE, or null. */
    public String message;
    /** Which reader this is, from 0, and how many there are. */
    public int reader;
    public int readerCount;

    public QueryControl() {
    }

    QueryControl(Kind kind, String query, String message, int reader, int readerCount) {
        this.kind = kind;
        this.query = query;
        this.message = message;
        this.reader = reader;
        this.readerCount = readerCount;
    }

    @Override
    public String toString() {
        return kind + " of " + query;
    }
}
