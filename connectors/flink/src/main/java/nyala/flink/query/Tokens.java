package nyala.flink.query;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A query's text as tokens, read one at a time. Its errors name the place. */
final class Tokens {
    enum Kind { WORD, NAME, TEXT, NUMBER, SYMBOL, END }

    private static final int CHARACTERS_MAX = 1 << 20;
    private static final Pattern WORD = Pattern.compile("[\\p{L}_][\\p{L}\\p{N}_$]*+");
    private static final Pattern NUMBER =
        Pattern.compile("[-+]?\\d{1,400}(\\.\\d{1,400})?([eE][-+]?\\d{1,3})?[dDfF]?(?![\\w.])");
    private static final Pattern SYMBOL = Pattern.compile("<=|>=|[=<>*,;\\[\\]]");

    private final String sql;
    private int start;
    private int end;
    private Kind kind;
    private String text;

    Tokens(String sql) {
        checkArgument(sql.length() <= CHARACTERS_MAX, "a query may have up to %s characters", CHARACTERS_MAX);
        this.sql = sql;
        advance();
    }

    Kind kind() {
        return kind;
    }

    /** A NAME or a TEXT comes without its quotes. */
    String peek() {
        return text;
    }

    String take() {
        String taken = text;
        advance();
        return taken;
    }

    /** Takes this keyword or symbol, if it is next. */
    boolean accept(String expected) {
        if (kind != Kind.WORD && kind != Kind.SYMBOL || !text.equalsIgnoreCase(expected)) return false;
        advance();
        return true;
    }

    void expect(String expected) {
        if (!accept(expected)) throw expected(expected);
    }

    IllegalArgumentException expected(String what) {
        String found = start == sql.length() ? "the end" : sql.substring(start, Math.min(sql.length(), start + 20));
        return new IllegalArgumentException("at character " + (start + 1) + ": expected " + what + ", found " + found);
    }

    private void advance() {
        start = end;
        while (start < sql.length() && Character.isWhitespace(sql.charAt(start))) start++;
        if (start == sql.length()) {
            kind = Kind.END;
            text = "";
        } else if (sql.charAt(start) == '"' || sql.charAt(start) == '\'') {
            readQuoted(sql.substring(start, start + 1));
        } else if (!read(WORD, Kind.WORD) && !read(NUMBER, Kind.NUMBER) && !read(SYMBOL, Kind.SYMBOL)) {
            throw expected("a name, a value or an operator");
        }
    }

    private boolean read(Pattern pattern, Kind found) {
        Matcher matcher = pattern.matcher(sql).region(start, sql.length());
        if (!matcher.lookingAt()) return false;
        kind = found;
        text = matcher.group();
        end = matcher.end();
        return true;
    }

    /** A quote inside is doubled. */
    private void readQuoted(String quote) {
        int close = sql.indexOf(quote, start + 1);
        while (close >= 0 && sql.startsWith(quote, close + 1)) close = sql.indexOf(quote, close + 2);
        if (close < 0) throw expected("a closing " + quote);
        kind = quote.equals("'") ? Kind.NAME : Kind.TEXT;
        text = sql.substring(start + 1, close).replace(quote + quote, quote);
        end = close + 1;
    }
}
