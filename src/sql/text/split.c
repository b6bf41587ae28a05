#include "sql/text/split.h"

#define EVERY_BYTE 0x0101010101010101U

typedef struct {
    const uint8_t *end;
    ny_text_horizon horizon;
    ny_text_dialect dialect;
    ny_arena *arena;
    ny_text_record *record;
} splitter;

/* The lowest bit set in the result marks the first byte of `word` that equals `byte`. */
static inline uint64_t mark_equal(uint64_t word, uint8_t byte) {
    uint64_t difference = word ^ EVERY_BYTE * byte;
    return (difference - EVERY_BYTE) & ~difference & EVERY_BYTE << 7;
}

/* The next `byte` or line end, eight bytes at a time. The line feed after the text stops it. */
static inline const uint8_t *find(const uint8_t *at, uint8_t byte) {
    for (;; at += 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        uint64_t marks = mark_equal(word, byte) | mark_equal(word, '\n') | mark_equal(word, '\r');
        if (marks) return at + __builtin_ctzll(marks) / 8;
    }
}

static const uint8_t *skip_padding(const uint8_t *at, uint8_t delimiter) {
    while (ny_text_is_space(*at) && *at != delimiter) at++;
    return at;
}

static bool is_escaped(const uint8_t *first, const uint8_t *quote) {
    const uint8_t *at = quote;
    while (at > first && at[-1] == '\\') at--;
    return (quote - at) % 2;
}

/* The quote that closes a cell whose text starts at `first`, or the end of the text. */
static const uint8_t *find_closing(const splitter *from, const uint8_t *first, uint32_t *line_ends, bool *has_escapes) {
    for (const uint8_t *at = first;; at++) {
        at = find(at, '"');
        if (at >= from->end) return from->end;
        if (*at != '"') {
            *line_ends += *at == '\n' || at[1] != '\n';
        } else if (from->dialect.quoting == NY_QUOTES_BACKSLASHED && is_escaped(first, at)) {
            continue;
        } else if (at[1] == '"') {
            *has_escapes = true;
            at++;
        } else {
            return at;
        }
    }
}

static ny_text_cell unescape(const splitter *from, ny_text_cell cell) {
    uint8_t *bytes = ny_arena_alloc(from->arena, cell.size);
    bool has_backslashes = from->dialect.quoting == NY_QUOTES_BACKSLASHED;
    uint32_t size = 0;
    for (const uint8_t *at = cell.data, *end = at + cell.size; at < end; at++) {
        at += *at == '"' || (has_backslashes && *at == '\\' && (at[1] == '"' || at[1] == '\\'));
        bytes[size++] = *at;
    }
    return (ny_text_cell){bytes, size, NY_CELL_QUOTED};
}

/* Reads the cell at `start`, whose quote is at `opening`. Returns where it ends, or NULL if more text is needed. */
static const uint8_t *take_quoted(const splitter *from, const uint8_t *start, const uint8_t *opening,
                                  ny_text_cell *cell) {
    uint8_t delimiter = from->dialect.delimiter;
    uint32_t line_ends = 0;
    bool has_escapes = false;
    const uint8_t *closing = find_closing(from, opening + 1, &line_ends, &has_escapes);
    if (closing == from->end && from->horizon == NY_SPLIT_MORE_FOLLOWS) return NULL;
    if (closing < from->end) {
        const uint8_t *after = skip_padding(closing + 1, delimiter);
        if (*after == delimiter || ny_text_is_line_end(*after)) {
            *cell = (ny_text_cell){opening + 1, (uint32_t)(closing - opening - 1), NY_CELL_QUOTED};
            if (has_escapes ||
                (from->dialect.quoting == NY_QUOTES_BACKSLASHED && ny_text_contains(ny_text_cell_raw(*cell), '\\')))
                *cell = unescape(from, *cell);
            from->record->line_count += line_ends;
            return after;
        }
    }
    /* "Weird" Al is a cell as it stands. But a quote that is open at a delimiter or a line end may hide other cells. */
    const uint8_t *after = find(opening, delimiter);
    if (closing < after) {
        from->record->has_stray_quote = true;
    } else {
        from->record->is_unclosed = true;
        after = find(opening, '\n');
    }
    *cell = (ny_text_cell){start, (uint32_t)(after - start), NY_CELL_BARE};
    return after;
}

bool ny_text_split(ny_slice text, ny_text_horizon horizon, ny_text_dialect dialect, ny_arena *arena,
                   ny_text_record *record) {
    if (text.size == 0) return false;
    const splitter from = {text.data + text.size, horizon, dialect, arena, record};
    ny_text_cell *cells = record->cells;
    *record = (ny_text_record){.cells = cells, .line_count = 1};
    const uint8_t *at = text.data;
    uint32_t count = 0;
    for (;; at++) {
        ny_text_cell *cell = &cells[NY_MIN(count, NY_TEXT_FIELDS_MAX - 1)];
        const uint8_t *start = at, *opening = *at > '"' ? at : skip_padding(at, dialect.delimiter);
        if (*opening == '"' && dialect.quoting != NY_QUOTES_NONE) {
            at = take_quoted(&from, start, opening, cell);
            if (!at) return false;
        } else {
            at = find(at, dialect.delimiter);
            *cell = (ny_text_cell){start, (uint32_t)(at - start), NY_CELL_BARE};
        }
        count++;
        if (ny_text_is_line_end(*at)) break;
    }
    if (horizon != NY_SPLIT_AT_END && at + (*at == '\r') >= from.end) return false;
    record->count = count;
    record->text = (ny_slice){text.data, (size_t)(at - text.data)};
    record->size_bytes = NY_MIN(text.size, record->text.size + 1 + (at[0] == '\r' && at[1] == '\n'));
    return true;
}

uint32_t ny_text_record_filled(const ny_text_record *record) {
    uint32_t filled = 0;
    for (uint32_t i = 0; i < NY_MIN(record->count, NY_TEXT_FIELDS_MAX); i++)
        filled += ny_text_cell_trimmed(record->cells[i]).size > 0;
    return filled;
}
