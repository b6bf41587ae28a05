#include "auth/ranger/filter.h"

#include <strings.h>

#include "base/ascii.h"
#include "column/format.h"

typedef struct {
    ny_slice rest; /* Starts at a word or a sign, and has a NUL after it. */
    const char *user;
    ny_arena *arena;
    NY_ARRAY(ny_filter_term) terms;
    NY_ARRAY(ny_literal) list;
    bool matches_nothing;
} parser;

static bool is_word_byte(uint8_t byte) {
    return ny_text_is_letter(byte) || ny_text_is_digit(byte) || byte == '_' || byte >= 0x80;
}

static const char *here(const parser *state) {
    return (const char *)state->rest.data;
}

static void advance(parser *state, size_t size) {
    state->rest = ny_text_after(state->rest, size);
    state->rest = ny_text_after(state->rest, strspn(here(state), " \t\r\n"));
}

static const char *take_text(parser *state, size_t size) {
    const char *text = ny_arena_text(state->arena, here(state), size);
    advance(state, size);
    return text;
}

static bool is_at(const parser *state, const char *word) {
    size_t size = strlen(word);
    return strncasecmp(here(state), word, size) == 0 &&
           !(is_word_byte((uint8_t)word[0]) && is_word_byte(state->rest.data[size]));
}

static bool take(parser *state, const char *word) {
    if (!is_at(state, word)) return false;
    advance(state, strlen(word));
    return true;
}

static bool take_number(parser *state, ny_literal *out) {
    static const char digits[] = "0123456789";
    const char *text = here(state);
    size_t size = text[0] == '-', whole = strspn(text + size, digits);
    if (whole == 0) return false;
    size += whole;
    if (text[size] == '.') size += 1 + strspn(text + size + 1, digits);
    if (text[size] == 'e' || text[size] == 'E') {
        size_t sign = text[size + 1] == '-' || text[size + 1] == '+', exponent = strspn(text + size + 1 + sign, digits);
        if (exponent) size += 1 + sign + exponent;
    }
    if (is_word_byte((uint8_t)text[size])) return false;
    *out = (ny_literal){NY_LITERAL_NUMBER, take_text(state, size)};
    return true;
}

/* Takes only the escapes on which Hive and Impala agree. A doubled quote is none of them. */
static bool take_string(parser *state, ny_literal *out) {
    const char *text = here(state);
    if (text[0] != '\'' && text[0] != '"') return false;
    size_t end = 1;
    for (; text[end] != text[0]; end++) {
        if (text[end] == 0) return false;
        if (text[end] != '\\') continue;
        end++;
        if (text[end] != '\\' && text[end] != '\'' && text[end] != '"') return false;
    }
    char *plain = ny_arena_alloc(state->arena, end);
    size_t size = 0;
    for (size_t i = 1; i < end; i++) {
        if (text[i] == '\\') i++;
        plain[size++] = text[i];
    }
    plain[size] = 0;
    advance(state, end + 1);
    *out = (ny_literal){NY_LITERAL_STRING, plain};
    return true;
}

/* Takes nothing unless it succeeds. */
static bool take_literal(parser *state, ny_literal *out) {
    ny_slice start = state->rest;
    if (take_number(state, out) || take_string(state, out)) return true;
    bool is_true = take(state, "true");
    if (is_true || take(state, "false")) {
        *out = (ny_literal){NY_LITERAL_BOOLEAN, is_true ? "true" : "false"};
        return true;
    }
    if (take(state, "date") || take(state, "timestamp")) {
        if (take_string(state, out)) return true;
    } else if ((take(state, "current_user") || take(state, "logged_in_user")) && take(state, "(") && take(state, ")")) {
        *out = (ny_literal){NY_LITERAL_STRING, ny_arena_text(state->arena, state->user, strlen(state->user))};
        return true;
    }
    state->rest = start;
    return false;
}

static const char *take_column(parser *state) {
    static const char *const reserved[] = {"and",         "or", "not", "null", "current_date", "current_timestamp",
                                           "current_user"};
    if (here(state)[0] == '`') {
        size_t size = strcspn(here(state) + 1, "`");
        if (size == 0 || here(state)[size + 1] == 0) return NULL;
        const char *name = ny_arena_text(state->arena, here(state) + 1, size);
        advance(state, size + 2);
        return name;
    }
    for (size_t i = 0; i < NY_COUNT(reserved); i++)
        if (is_at(state, reserved[i])) return NULL;
    size_t size = 0;
    while (is_word_byte(state->rest.data[size])) size++;
    return size && !ny_text_is_digit(state->rest.data[0]) ? take_text(state, size) : NULL;
}

static bool take_comparison(parser *state, bool is_mirrored, ny_filter_test *out) {
    static const struct {
        const char *sign;
        ny_filter_test test, mirrored;
    } signs[] = {
        {"<=", NY_FILTER_LESS_EQUAL, NY_FILTER_GREATER_EQUAL},
        {">=", NY_FILTER_GREATER_EQUAL, NY_FILTER_LESS_EQUAL},
        {"<>", NY_FILTER_NOT_EQUAL, NY_FILTER_NOT_EQUAL},
        {"!=", NY_FILTER_NOT_EQUAL, NY_FILTER_NOT_EQUAL},
        {"==", NY_FILTER_EQUAL, NY_FILTER_EQUAL},
        {"=", NY_FILTER_EQUAL, NY_FILTER_EQUAL},
        {"<", NY_FILTER_LESS, NY_FILTER_GREATER},
        {">", NY_FILTER_GREATER, NY_FILTER_LESS},
    };
    for (size_t i = 0; i < NY_COUNT(signs); i++) {
        if (!take(state, signs[i].sign)) continue;
        *out = is_mirrored ? signs[i].mirrored : signs[i].test;
        return true;
    }
    return false;
}

static bool add_term(parser *state, const char *column, ny_filter_test test, const ny_literal *values, size_t count) {
    const ny_literal *kept = count ? ny_arena_copy(state->arena, values, count * sizeof *values) : NULL;
    NY_PUSH(state->terms, (ny_filter_term){column, test, kept, (uint32_t)count});
    return true;
}

static bool parse_list(parser *state, const char *column, ny_filter_test test) {
    if (!take(state, "(")) return false;
    state->list.count = 0;
    do {
        ny_literal value;
        if (!take_literal(state, &value)) return false;
        NY_PUSH(state->list, value);
    } while (take(state, ","));
    return take(state, ")") && add_term(state, column, test, state->list.items, state->list.count);
}

static bool parse_after_column(parser *state, const char *column) {
    ny_filter_test test;
    ny_literal value, upper;
    if (take_comparison(state, false, &test))
        return take_literal(state, &value) && add_term(state, column, test, &value, 1);
    if (take(state, "is")) {
        test = take(state, "not") ? NY_FILTER_IS_NOT_NULL : NY_FILTER_IS_NULL;
        return take(state, "null") && add_term(state, column, test, NULL, 0);
    }
    if (take(state, "between"))
        return take_literal(state, &value) && take(state, "and") && take_literal(state, &upper) &&
               add_term(state, column, NY_FILTER_GREATER_EQUAL, &value, 1) &&
               add_term(state, column, NY_FILTER_LESS_EQUAL, &upper, 1);
    test = take(state, "not") ? NY_FILTER_NOT_IN : NY_FILTER_IN;
    return take(state, "in") && parse_list(state, column, test);
}

/* Whether no other literal of its kind has its value. */
static bool has_one_spelling(ny_literal literal) {
    if (literal.kind != NY_LITERAL_NUMBER) return true;
    return literal.text[strspn(literal.text, "0123456789")] == 0 && (literal.text[0] != '0' || literal.text[1] == 0);
}

/* 5 < x; or a constant, such as FALSE or 1 = 1. */
static bool parse_after_literal(parser *state, ny_literal left) {
    ny_filter_test test = NY_FILTER_EQUAL;
    ny_literal right = {NY_LITERAL_BOOLEAN, "true"};
    if (take_comparison(state, true, &test) && !take_literal(state, &right)) {
        const char *column = take_column(state);
        return column && add_term(state, column, test, &left, 1);
    }
    if (left.kind != right.kind || !has_one_spelling(left) || !has_one_spelling(right)) return false;
    if (test != NY_FILTER_EQUAL && test != NY_FILTER_NOT_EQUAL) return false;
    state->matches_nothing |= (strcmp(left.text, right.text) == 0) != (test == NY_FILTER_EQUAL);
    return true;
}

static bool parse_test(parser *state) {
    ny_literal literal;
    if (take_literal(state, &literal)) return parse_after_literal(state, literal);
    const char *column = take_column(state);
    return column && parse_after_column(state, column);
}

/* With no operator but AND, parentheses need only be counted. */
static bool parse_conjunction(parser *state) {
    size_t depth = 0;
    do {
        while (take(state, "(")) depth++;
        if (!parse_test(state)) return false;
        while (depth > 0 && take(state, ")")) depth--;
    } while (take(state, "and"));
    return depth == 0 && (state->rest.size == 0 || NY_PLANTED("filter_ignores_its_tail"));
}

ny_code ny_filter_parse(const char *text, const char *user, ny_arena *arena, ny_filter *out, ny_status *status) {
    *out = (ny_filter){.matches_nothing = true};
    parser state = {.rest = ny_slice_of(text), .user = user, .arena = arena};
    if (state.rest.size > NY_FILTER_BYTES_MAX)
        return ny_fail(status, NY_NOT_SUPPORTED, "the row filter is longer than %d bytes", NY_FILTER_BYTES_MAX);
    /* These are meant to be replaced before the text is SQL, even inside its strings. */
    if (strstr(text, "${") || strstr(text, "{USER}") || strstr(text, "[["))
        return ny_fail(status, NY_NOT_SUPPORTED, "the row filter %s holds a macro", ny_quote_text(text).text);
    advance(&state, 0);
    bool is_good = state.rest.size == 0 || parse_conjunction(&state);
    if (is_good) {
        size_t size = state.terms.count * sizeof(ny_filter_term);
        const ny_filter_term *terms = size ? ny_arena_copy(arena, state.terms.items, size) : NULL;
        *out = (ny_filter){terms, (uint32_t)state.terms.count, state.matches_nothing};
    }
    free(state.terms.items);
    free(state.list.items);
    if (is_good) return NY_OK;
    return ny_fail(status, NY_NOT_SUPPORTED,
                   "the row filter %s is more than comparisons and IN lists joined by AND, at %s",
                   ny_quote_text(text).text, state.rest.size ? ny_quote(state.rest).text : "its end");
}
