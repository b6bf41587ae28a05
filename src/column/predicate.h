/* A test on one column, in ny_value_compare's order. NULL passes only NY_IS_NULL. */
#pragma once

#include "column/schema.h"

typedef enum { NY_IN_RANGE, NY_IN_LIST, NY_NOT_IN_LIST, NY_IS_NULL, NY_IS_NOT_NULL } ny_predicate_kind;
typedef enum { NY_UNBOUNDED, NY_INCLUSIVE, NY_EXCLUSIVE } ny_bound_kind;
typedef struct {
    ny_bound_kind kind;
    ny_value value;
} ny_bound;

/* Values are never NULL and have the column's physical form, though an integer may lie outside its width. */
typedef struct {
    uint32_t column_id;
    ny_predicate_kind kind;
    ny_bound lower, upper;  /* NY_IN_RANGE. Equality is a range with two inclusive bounds. */
    const ny_value *values; /* The lists. */
    uint32_t value_count;
} ny_predicate;

typedef struct {
    ny_predicate *items; /* Ordered by column id. */
    uint32_t count;
    bool matches_nothing;
} ny_conjunction;

/* Copies predicates into `arena` in normal form: the ranges and lists of a column are intersected into one (beside
 * which one NY_NOT_IN_LIST may stand), lists are sorted and distinct, a list of one becomes a range, integer bounds are
 * inclusive and inside the column's width, and tests that every row passes are dropped. Fails for an unknown column. */
NY_MUST_USE ny_code ny_predicates_normalize(const ny_schema *schema, const ny_predicate *predicates, uint32_t count,
                                            ny_arena *arena, ny_conjunction *out, ny_status *status);

/* These take normal form. */
bool ny_predicate_matches(const ny_predicate *predicate, ny_physical physical, ny_value value);
bool ny_predicate_is_equality(const ny_predicate *predicate, ny_physical physical);
const ny_predicate *ny_conjunction_find(const ny_conjunction *conjunction, uint32_t column_id); /* Its range or list. */

/* What is known of a set of cells without reading them. The bounds may be loose, as cut strings are. */
typedef struct {
    bool has_nulls, has_values;
    bool has_max; /* False when a cut string has no upper bound. */
    ny_value min, max;
} ny_zone;
typedef enum { NY_MATCHES_NONE, NY_MATCHES_SOME, NY_MATCHES_ALL } ny_verdict;
ny_verdict ny_predicate_judge(const ny_predicate *predicate, ny_physical physical, const ny_zone *zone);

/* Encoded bounds that hold every matching row's key, for a key made of `column_ids` (the primary key, or a range
 * key), replacing the buffers' contents. An empty `stop` means no upper bound; `start` is inclusive and `stop`
 * exclusive. *is_point says that `start` is the only key that can match. */
void ny_conjunction_key_bounds(const ny_conjunction *conjunction, const ny_schema *schema, const uint32_t *column_ids,
                               uint32_t column_count, ny_buffer *start, ny_buffer *stop, bool *is_point);
