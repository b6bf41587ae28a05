package nyala.flink.row;

import java.util.List;

/** For each of some fields, the position of its value in rows that have these columns, or -1. */
record Matching(Columns columns, int[] positions) {
    /** Returns {@code last}, which may be null, if it still applies. */
    static Matching of(Matching last, Columns columns, List<String> fields) {
        if (last != null && last.columns == columns) return last;
        return new Matching(columns, fields.stream().mapToInt(columns::find).toArray());
    }
}
