/* PARTITION BY, and range partitions. */
#include "sql/statement/grammar.h"

enum { HASH_CLAUSES_MAX = 32, RANGES_MAX = 10000 };

/* The commas between clauses are optional, so one is taken only with the keyword after it. */
static bool accept_clause(ny_sql_cursor *cursor, const char *keyword) {
    ny_sql_cursor ahead = *cursor;
    ny_accept(&ahead, ",");
    if (!ny_accept(&ahead, keyword)) return false;
    *cursor = ahead;
    return true;
}

static void take_hashes(ny_sql_cursor *cursor, ny_hash_clauses *hashes) {
    while (accept_clause(cursor, "HASH")) {
        if (hashes->count == HASH_CLAUSES_MAX) ny_refuse(cursor, NY_INVALID_ARGUMENT, "too many HASH clauses");
        ny_hash_clause *hash = NY_LIST_ADD(cursor->arena, *hashes);
        if (ny_at(cursor, "(")) hash->columns = ny_take_column_list(cursor);
        ny_expect(cursor, "PARTITIONS");
        hash->bucket_count = ny_take_count(cursor, "the number of partitions");
    }
}

/* A constant, or a tuple of them. */
static ny_bound_clause take_bound(ny_sql_cursor *cursor) {
    ny_bound_clause bound = {.kind = NY_INCLUSIVE};
    ny_sql_span whole = ny_take_until(cursor, "a constant", ", < <= > >= = HASH VALUES PARTITION");
    ny_sql_cursor inside = ny_sql_cursor_within(cursor, whole);
    uint32_t count = ny_at(&inside, "(") ? ny_take_row(&inside, NULL, 0) : 0;
    if (inside.failed) {
        *cursor = inside;
    } else if (count == 0 || !ny_at_end(&inside)) {
        *NY_LIST_ADD(cursor->arena, bound.values) = whole;
    } else {
        inside = ny_sql_cursor_within(cursor, whole);
        bound.values.items = ny_arena_alloc(cursor->arena, count * sizeof(ny_sql_span));
        bound.values.count = ny_take_row(&inside, bound.values.items, count);
    }
    return bound;
}

/* Takes <, <=, > or >=, and says whether its left side is the smaller. */
static bool take_comparison(ny_sql_cursor *cursor, ny_bound_kind *kind) {
    bool ascends = ny_at_any(cursor, "< <=");
    *kind = ny_at_any(cursor, "<= >=") ? NY_INCLUSIVE : NY_EXCLUSIVE;
    if (!ny_accept_any(cursor, "< <= > >=")) ny_expected(cursor, "<, <=, > or >=");
    return ascends;
}

static void take_bounds(ny_sql_cursor *cursor, ny_range_clause *range) {
    ny_bound_kind kind;
    if (!ny_at(cursor, "VALUES")) {
        ny_bound_clause bound = take_bound(cursor);
        bool is_lower = take_comparison(cursor, &bound.kind);
        *(is_lower ? &range->lower : &range->upper) = bound;
    }
    ny_expect(cursor, "VALUES");
    if (ny_at(cursor, "=")) ny_expected(cursor, "<, <=, > or >= (one value is written VALUE = v)");
    if (!ny_at_any(cursor, "< <= > >=")) return;
    ny_bound_clause *bound = take_comparison(cursor, &kind) ? &range->upper : &range->lower;
    if (bound->kind != NY_UNBOUNDED)
        ny_refuse(cursor, NY_INVALID_ARGUMENT, "both comparisons of a range must point the same way");
    *bound = take_bound(cursor);
    bound->kind = kind;
}

ny_range_clause ny_take_range(ny_sql_cursor *cursor) {
    ny_range_clause range = {0};
    ny_expect(cursor, "PARTITION");
    if (ny_accept(cursor, "VALUE")) {
        ny_expect(cursor, "=");
        range.lower = range.upper = take_bound(cursor);
    } else if (!ny_accept(cursor, "UNBOUNDED")) {
        take_bounds(cursor, &range);
    }
    take_hashes(cursor, &range.hashes);
    return range;
}

static void take_ranges(ny_sql_cursor *cursor, ny_create_clause *create) {
    create->has_range = true;
    if (!ny_at(cursor, "( PARTITION") && !ny_at(cursor, "( )")) create->range_columns = ny_take_column_list(cursor);
    create->lists_ranges = ny_accept(cursor, "(");
    if (!create->lists_ranges || ny_accept(cursor, ")")) return;
    do {
        if (create->ranges.count == RANGES_MAX) ny_refuse(cursor, NY_INVALID_ARGUMENT, "too many range partitions");
        ny_range_clause range = ny_take_range(cursor);
        *NY_LIST_ADD(cursor->arena, create->ranges) = range;
    } while (ny_accept(cursor, ","));
    if (!ny_accept(cursor, ")")) ny_expected(cursor, "',' or ')'");
}

void ny_parse_partitioning(ny_sql_cursor *cursor, ny_create_clause *create) {
    if (!ny_at_any(cursor, "HASH RANGE")) ny_expected(cursor, "HASH or RANGE");
    take_hashes(cursor, &create->hashes);
    if (!accept_clause(cursor, "RANGE")) return;
    take_ranges(cursor, create);
    take_hashes(cursor, &create->hashes);
}
