package nyala.flink.row;

import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.sql.Date;
import java.sql.Timestamp;
import java.time.DateTimeException;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.Arrays;
import java.util.stream.Stream;

/**
 * Converts a value to another class that holds it. A fraction may become its nearest float; nothing else is rounded.
 */
public final class Values {
    private static final long MICROS_PER_SECOND = 1_000_000;
    private static final int SHOWN_CHARACTERS_MAX = 100;

    private Values() {
    }

    /** {@code type} is not primitive. Null stays null. */
    public static Object convert(Object value, Class<?> type) {
        if (value == null || type.isInstance(value)) return value;
        try {
            Object converted = attempt(value, type);
            if (converted != null) return converted;
        } catch (ArithmeticException | NumberFormatException | DateTimeException inexact) {
            throw misfit(value, type.getSimpleName());
        }
        throw misfit(value, type.getSimpleName());
    }

    public static MappingException misfit(Object value, String type) {
        String text = String.valueOf(value);
        if (text.length() > SHOWN_CHARACTERS_MAX) text = text.substring(0, SHOWN_CHARACTERS_MAX) + "...";
        return new MappingException("the " + value.getClass().getSimpleName() + " " + text + " does not fit " + type);
    }

    /** Drops nanoseconds. */
    public static long toMicros(Instant instant) {
        long seconds = instant.getEpochSecond();
        long micros = instant.getNano() / 1000;
        if (seconds < 0) { // The earliest second does not fit by itself.
            seconds++;
            micros -= MICROS_PER_SECOND;
        }
        return Math.addExact(Math.multiplyExact(seconds, MICROS_PER_SECOND), micros);
    }

    public static Instant fromMicros(long micros) {
        return Instant.ofEpochSecond(Math.floorDiv(micros, MICROS_PER_SECOND),
                                     Math.floorMod(micros, MICROS_PER_SECOND) * 1000);
    }

    /** Null if there is no such conversion. */
    private static Object attempt(Object value, Class<?> type) {
        if (value instanceof Number number) return fromNumber(number, type);
        if (value instanceof String text) return fromText(text, type);
        if (value instanceof Instant instant) return fromInstant(instant, type);
        if (value instanceof Timestamp timestamp) return fromInstant(timestamp.toInstant(), type);
        if (value instanceof OffsetDateTime time) return fromInstant(time.toInstant(), type);
        if (value instanceof LocalDateTime time) return fromInstant(time.toInstant(ZoneOffset.UTC), type);
        if (value instanceof Date date && type == LocalDate.class) return date.toLocalDate();
        if (value instanceof LocalDate date && type == Date.class) return Date.valueOf(date);
        if (value instanceof Enum<?> constant && type == String.class) return constant.name();
        return null;
    }

    private static Object fromNumber(Number number, Class<?> type) {
        if (type == Double.class) return nearest(number, number.doubleValue());
        if (type == Float.class) return nearest(number, number.floatValue());
        if (type == Long.class) return exact(number).longValueExact();
        if (type == Integer.class) return exact(number).intValueExact();
        if (type == Short.class) return exact(number).shortValueExact();
        if (type == Byte.class) return exact(number).byteValueExact();
        if (type == BigDecimal.class) return decimal(number);
        if (type == Instant.class) return fromMicros(exact(number).longValueExact());
        return null;
    }

    /** Null if {@code rounded} has overflowed, or stands for another whole number. */
    private static Number nearest(Number number, Number rounded) {
        boolean isFloating = number instanceof Double || number instanceof Float;
        if (isFloating && !Double.isFinite(number.doubleValue())) return rounded;
        if (Double.isInfinite(rounded.doubleValue())) return null;
        if (isFloating || decimal(number).scale() > 0) return rounded;
        return new BigDecimal(rounded.doubleValue()).compareTo(decimal(number)) == 0 ? rounded : null;
    }

    private static BigDecimal exact(Number number) {
        boolean isFloating = number instanceof Double || number instanceof Float;
        return isFloating ? new BigDecimal(number.doubleValue()) : decimal(number);
    }

    /** A float becomes the digits that it prints as, so that 9.99 fits two decimal places. */
    private static BigDecimal decimal(Number number) {
        if (number instanceof BigDecimal decimal) return decimal;
        if (number instanceof Integer || number instanceof Long) return BigDecimal.valueOf(number.longValue());
        return new BigDecimal(number.toString());
    }

    private static Object fromText(String text, Class<?> type) {
        if (type == Instant.class) return Instant.parse(text);
        if (type == LocalDate.class) return LocalDate.parse(text);
        if (type == byte[].class) return text.getBytes(StandardCharsets.UTF_8);
        if (!type.isEnum()) return null;
        Stream<?> constants = Arrays.stream(type.getEnumConstants());
        return constants.filter(constant -> ((Enum<?>)constant).name().equals(text)).findAny().orElse(null);
    }

    private static Object fromInstant(Instant instant, Class<?> type) {
        if (type == Instant.class) return instant;
        if (type == Long.class) return toMicros(instant);
        if (type == Timestamp.class) return Timestamp.from(instant);
        if (type == LocalDateTime.class) return LocalDateTime.ofInstant(instant, ZoneOffset.UTC);
        return null;
    }
}
