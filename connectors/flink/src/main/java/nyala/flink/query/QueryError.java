package nyala.flink.query;

/** A query that cannot be run, and why. */
public final class QueryError {
    public String query;
    public String reason;

    public QueryError() {
    }

    QueryError(String query, String reason) {
        this.query = query;
        this.reason = reason;
    }

    @Override
    public String toString() {
        return query + ": " + reason;
    }
}
