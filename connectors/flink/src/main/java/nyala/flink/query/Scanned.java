package nyala.flink.query;

import nyala.flink.client.Projection;

/** What scanner threads hand to the task thread. It is always about the oldest query that has not ended. */
sealed interface Scanned<T> {
    record Start<T>(String message) implements Scanned<T> {
    }

    /** {@code cells} start with the key, if the scan is in its order. */
    record Found<T>(T row, QueryTask.Tablet tablet, Projection projection, Object[] cells) implements Scanned<T> {
    }

    record TabletEnd<T>(QueryTask.Tablet tablet) implements Scanned<T> {
    }

    /** {@code error} is null unless the query has turned out to be bad. */
    record End<T>(String message, String error) implements Scanned<T> {
    }
}
