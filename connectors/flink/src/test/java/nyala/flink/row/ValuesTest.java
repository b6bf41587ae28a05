package nyala.flink.row;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDateTime;
import java.util.List;
import org.junit.jupiter.api.Test;

class ValuesTest {
    private static void assertMisfit(Object value, Class<?> type) {
        assertThatThrownBy(() -> Values.convert(value, type)).isInstanceOf(MappingException.class);
    }

    @Test
    void numbersConvertOnlyIfTheyStayTheSame() {
        assertThat(Values.convert(2.0, Integer.class)).isEqualTo(2);
        assertThat(Values.convert(1L << 53, Double.class)).isEqualTo(0x1p53);
        assertThat(Values.convert(new BigDecimal("0.1"), Float.class)).isEqualTo(0.1f);
        assertThat(Values.convert(-0.0f, Double.class)).isEqualTo(Double.valueOf(-0.0));
        assertThat(Values.convert(Double.NaN, Float.class)).isEqualTo(Float.valueOf(Float.NaN));
        assertThat(Values.convert(0x1p62, Long.class)).isEqualTo(1L << 62);
        assertMisfit(2.6, Integer.class);
        assertMisfit(128, Byte.class);
        assertMisfit((1L << 53) + 1, Double.class);
        assertMisfit(1e300, Float.class);
        assertMisfit(Double.NaN, Long.class);
        assertMisfit("1", Integer.class);
    }

    @Test
    void decimalsAreNotRounded() {
        assertThat(Cells.fitDecimal(new BigDecimal("1.50000"), 4, 3)).isEqualTo("1.500");
        assertThat(Cells.fitDecimal(BigDecimal.ZERO, 3, 3)).isEqualTo("0.000");
        for (String number : List.of("1.0005", "10", "1e999999999"))
            assertThatThrownBy(() -> Cells.fitDecimal(new BigDecimal(number), 4, 3))
                .hasMessageContaining("DECIMAL(4,3)");
    }

    @Test
    void everyMicrosecondIsAnInstant() {
        for (long micros : new long[] {Long.MIN_VALUE, -1_000_000, -1, 0, 1, Long.MAX_VALUE})
            assertThat(Values.toMicros(Values.fromMicros(micros))).isEqualTo(micros);
        assertThat(Values.convert(LocalDateTime.of(1970, 1, 1, 0, 0), Long.class)).isEqualTo(0L);
        assertThat(Values.convert("2025-10-26T02:30:00+02:00", Instant.class))
            .isEqualTo(Values.fromMicros(1761438600000000L));
        assertMisfit(Instant.MAX, Long.class);
    }
}
