package nyala.flink.query;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.util.ratelimit.RateLimiterStrategy;
import org.apache.flink.connector.datagen.source.DataGeneratorSource;
import org.apache.flink.connector.datagen.source.GeneratorFunction;

/** A query template whose {@code :lowerbound} and {@code :upperbound} step over a column. */
public final class QuerySteps {
    /** Quoted text and names match too, so that what is inside them stays as it is. */
    private static final Pattern BOUND =
        Pattern.compile("\"[^\"]*+\"|'[^']*+'|:(lowerbound|upperbound)\\b", Pattern.CASE_INSENSITIVE);

    private QuerySteps() {
    }

    /**
     * A source of queries for the bounds {@code from} and {@code from + step}, then the next pair, and so on until
     * {@code until}, which is Long.MAX_VALUE for no end. Give it a parallelism of 1 to keep them in order.
     */
    public static Source<String, ?, ?> source(String template, long from, long until, long step,
                                              double queriesPerSecond) {
        checkArgument(step > 0 && from < until, "the steps must go up");
        checkArgument(queriesPerSecond > 0, "the rate must be above 0");
        checkArgument(!fill(template, 0, 0).equals(template), "the template has neither :lowerbound nor :upperbound");
        QueryParser.parse(fill(template, 0, 0));
        // The distance between two longs may need all 64 bits.
        long lastIndex = Long.divideUnsigned(until - from - 1, step);
        long count = lastIndex < 0 || lastIndex == Long.MAX_VALUE ? Long.MAX_VALUE : lastIndex + 1;
        GeneratorFunction<Long, String> queries = index -> {
            long lower = from + index * step;
            return fill(template, lower, index == lastIndex ? until : lower + step);
        };
        return new DataGeneratorSource<>(queries, count, RateLimiterStrategy.perSecond(queriesPerSecond), Types.STRING);
    }

    static String fill(String template, long lower, long upper) {
        return BOUND.matcher(template).replaceAll(match -> {
            if (match.group(1) == null) return Matcher.quoteReplacement(match.group());
            return Long.toString(match.group(1).equalsIgnoreCase("lowerbound") ? lower : upper);
        });
    }
}
