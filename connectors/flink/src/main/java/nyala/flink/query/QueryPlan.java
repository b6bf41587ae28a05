package nyala.flink.query;

/** What every reader is told about a query. It is public only because Flink's POJOs must be. */
public final class QueryPlan {
    public String query;
    /** Null unless the query is bad. */
    public String error;
    /** For each of the table's tablets in order, a scan token with the predicates, or no bytes if those rule it out. */
    public byte[][] tokens;

    public QueryPlan() {
    }

    QueryPlan(String query, String error, byte[][] tokens) {
        this.query = query;
        this.error = error;
        this.tokens = tokens;
    }
}
