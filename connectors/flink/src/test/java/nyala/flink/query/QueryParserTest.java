package nyala.flink.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.math.BigDecimal;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class QueryParserTest {
    private static void assertRefused(String sql, String message) {
        assertThatThrownBy(() -> QueryParser.parse(sql))
            .isInstanceOf(IllegalArgumentException.class)
            .hasMessageContaining(message);
    }

    @Test
    void readsEveryPartOfTheGrammar() {
        Query query = QueryParser.parse("select a, 'from' AS 'it''s' FROM t WHERE a = 12 and b<-1.5d AND c <= 1.5f AND "
                                        + "d > true AND e >= \"say \"\"x\"\"\" AND f IS NULL AND g IS NOT NULL AND "
                                        + "h IN [1, 2.50]; USING OPTIONS READ_SNAPSHOT_TIME = 17, "
                                        + "CONTROLTUPLE_MESSAGE = \"done\"");
        List<Query.Condition> conditions =
            List.of(new Query.Condition("a", Query.Test.EQUAL, List.of(new BigDecimal("12"))),
                    new Query.Condition("b", Query.Test.LESS, List.of(-1.5)),
                    new Query.Condition("c", Query.Test.LESS_EQUAL, List.of(1.5f)),
                    new Query.Condition("d", Query.Test.GREATER, List.of(true)),
                    new Query.Condition("e", Query.Test.GREATER_EQUAL, List.of("say \"x\"")),
                    new Query.Condition("f", Query.Test.IS_NULL, List.of()),
                    new Query.Condition("g", Query.Test.IS_NOT_NULL, List.of()),
                    new Query.Condition("h", Query.Test.IN, List.of(new BigDecimal("1"), new BigDecimal("2.50"))));
        assertThat(query).isEqualTo(
            new Query(List.of("a", "from"), List.of("a", "it's"), "t", conditions, 17L, "done"));
        assertThat(QueryParser.parse("SELECT *")).isEqualTo(new Query(null, List.of(), null, List.of(), null, null));
    }

    @Test
    void anErrorNamesThePlace() {
        assertRefused("", "at character 1: expected SELECT, found the end");
        assertRefused("SELECT from FROM t", "at character 8: expected a name (a keyword needs single quotes");
        assertRefused("SELECT * WHERE a = 'x'", "at character 20: expected a value (text goes in double quotes)");
        assertRefused("SELECT * WHERE a IN (1)", "at character 21");
        assertRefused("SELECT * WHERE a = 1 OR a = 2", "at character 22: expected the end, found OR a = 2");
        assertRefused("SELECT * WHERE a = \"x", "expected a closing \"");
        assertRefused("SELECT * WHERE a = 1e999999999", "at character 20");
        assertRefused("SELECT * USING OPTIONS READ_SNAPSHOT_TIME = -1", "expected microseconds since 1970");
        assertRefused("SELECT * USING OPTIONS LIMIT = 1", "expected READ_SNAPSHOT_TIME or CONTROLTUPLE_MESSAGE");
    }

    @Test
    void damagedTextIsParsedOrRefusedWithItsPlace() {
        String sound = "SELECT a AS 'b', c FROM t WHERE a IN [1.5d, \"x\"] AND c IS NOT NULL; USING OPTIONS "
                       + "READ_SNAPSHOT_TIME = 1, CONTROLTUPLE_MESSAGE = \"m\"";
        Random random = new Random(1);
        for (int i = 0; i < 20_000; i++) {
            StringBuilder sql = new StringBuilder(sound);
            for (int edits = 1 + random.nextInt(3); edits > 0 && sql.length() > 0; edits--) {
                int at = random.nextInt(sql.length());
                sql.replace(at, at + random.nextInt(9), "" + sound.charAt(random.nextInt(sound.length())));
            }
            Throwable refusal = catchThrowable(() -> QueryParser.parse(sql.toString()));
            if (refusal != null) assertThat(refusal).as(sql.toString()).hasMessageStartingWith("at character");
        }
    }

    @Test
    void aTemplateLeavesQuotedTextAlone() {
        assertThat(QuerySteps.fill("a >= :lowerbound AND a < :UPPERBOUND AND b = \"$1 :lowerbound\"", -5, 5))
            .isEqualTo("a >= -5 AND a < 5 AND b = \"$1 :lowerbound\"");
    }
}
