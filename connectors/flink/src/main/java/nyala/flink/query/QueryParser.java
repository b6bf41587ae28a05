package nyala.flink.query;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;

/** Parses the grammar that docs/flink.md gives. */
final class QueryParser {
    private static final Set<String> KEYWORDS =
        Set.of("SELECT", "AS", "FROM", "WHERE", "AND", "IS", "NOT", "NULL", "IN", "USING", "OPTIONS", "TRUE", "FALSE");
    private static final Map<String, Query.Test> COMPARISONS =
        Map.of("=", Query.Test.EQUAL, "<", Query.Test.LESS, "<=", Query.Test.LESS_EQUAL, ">", Query.Test.GREATER,
               ">=", Query.Test.GREATER_EQUAL);

    private final Tokens tokens;
    private final List<String> columns = new ArrayList<>();
    private final List<String> fields = new ArrayList<>();
    private final List<Query.Condition> conditions = new ArrayList<>();
    private Long snapshotMicros;
    private String message;

    private QueryParser(String sql) {
        tokens = new Tokens(sql);
    }

    /** Throws IllegalArgumentException for a bad one. */
    static Query parse(String sql) {
        return new QueryParser(sql).query();
    }

    private Query query() {
        tokens.expect("SELECT");
        boolean hasAll = tokens.accept("*");
        if (!hasAll) repeat(this::column, ",");
        String table = tokens.accept("FROM") ? name() : null;
        if (tokens.accept("WHERE")) repeat(() -> conditions.add(condition()), "AND");
        tokens.accept(";");
        if (tokens.accept("USING")) {
            tokens.expect("OPTIONS");
            repeat(this::option, ",");
            tokens.accept(";");
        }
        if (tokens.kind() != Tokens.Kind.END) throw tokens.expected("the end");
        return new Query(hasAll ? null : columns, fields, table, conditions, snapshotMicros, message);
    }

    private void repeat(Runnable part, String separator) {
        part.run();
        while (tokens.accept(separator)) part.run();
    }

    private void column() {
        String column = name();
        columns.add(column);
        fields.add(tokens.accept("AS") ? name() : column);
    }

    private String name() {
        boolean isWord = tokens.kind() == Tokens.Kind.WORD;
        if (isWord && KEYWORDS.contains(tokens.peek().toUpperCase(Locale.ROOT)))
            throw tokens.expected("a name (a keyword needs single quotes to be one)");
        if (!isWord && tokens.kind() != Tokens.Kind.NAME) throw tokens.expected("a name");
        return tokens.take();
    }

    private Query.Condition condition() {
        String column = name();
        if (tokens.accept("IS")) {
            Query.Test test = tokens.accept("NOT") ? Query.Test.IS_NOT_NULL : Query.Test.IS_NULL;
            tokens.expect("NULL");
            return new Query.Condition(column, test, List.of());
        }
        if (tokens.accept("IN")) {
            List<Object> values = new ArrayList<>();
            tokens.expect("[");
            repeat(() -> values.add(value()), ",");
            tokens.expect("]");
            return new Query.Condition(column, Query.Test.IN, values);
        }
        if (tokens.kind() != Tokens.Kind.SYMBOL || !COMPARISONS.containsKey(tokens.peek()))
            throw tokens.expected("=, <, <=, >, >=, IS or IN");
        Query.Test test = COMPARISONS.get(tokens.take());
        return new Query.Condition(column, test, List.of(value()));
    }

    private Object value() {
        if (tokens.accept("TRUE")) return true;
        if (tokens.accept("FALSE")) return false;
        if (tokens.kind() == Tokens.Kind.TEXT) return tokens.take();
        if (tokens.kind() != Tokens.Kind.NUMBER) throw tokens.expected("a value (text goes in double quotes)");
        String number = tokens.take().toLowerCase(Locale.ROOT);
        if (number.endsWith("d")) return Double.valueOf(number);
        if (number.endsWith("f")) return Float.valueOf(number);
        return new BigDecimal(number);
    }

    private void option() {
        if (snapshotMicros == null && tokens.accept("READ_SNAPSHOT_TIME")) {
            tokens.expect("=");
            if (tokens.kind() != Tokens.Kind.NUMBER || !tokens.peek().matches("\\d{1,16}"))
                throw tokens.expected("microseconds since 1970");
            snapshotMicros = Long.valueOf(tokens.take());
        } else if (message == null && tokens.accept("CONTROLTUPLE_MESSAGE")) {
            tokens.expect("=");
            if (tokens.kind() != Tokens.Kind.TEXT) throw tokens.expected("text in double quotes");
            message = tokens.take();
        } else {
            throw tokens.expected("READ_SNAPSHOT_TIME or CONTROLTUPLE_MESSAGE, each at most once");
        }
    }
}
