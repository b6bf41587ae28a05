/* Sets of users, groups and roles, and the three truth values of a policy that Nyala understands only in part. */
#pragma once

#include "auth/ranger/json.h"

/* Ordered, so that AND is the least and OR the greatest. A grant needs NY_YES; a restriction holds from NY_MAYBE. */
typedef enum { NY_NO, NY_MAYBE, NY_YES } ny_truth;
static inline ny_truth ny_truth_of(bool is_so) {
    return is_so ? NY_YES : NY_NO;
}
static inline ny_truth ny_both(ny_truth a, ny_truth b) {
    return NY_MIN(a, b);
}
static inline ny_truth ny_either(ny_truth a, ny_truth b) {
    return NY_MAX(a, b);
}
static inline ny_truth ny_not(ny_truth truth) {
    return (ny_truth)(NY_YES - truth);
}

/* Case matters. All zeros is empty. */
typedef struct {
    const char **items; /* Sorted and distinct. */
    size_t count;
    bool is_partial; /* There may be more, which could not be found out. */
} ny_name_set;

ny_name_set ny_name_set_of(const char **items, size_t count);     /* Sorts the items where they are. */
ny_name_set ny_name_set_split(const char *list, ny_arena *arena); /* At commas, without the spaces around them. */
ny_name_set ny_name_set_read(ny_json_reader *reader, const json_t *object, const char *key); /* A list of strings. */
ny_name_set ny_name_set_copy(ny_name_set set, ny_arena *arena);

bool ny_name_set_has(ny_name_set set, const char *name);
ny_truth ny_name_set_meets(ny_name_set named, ny_name_set held); /* Whether they share a name. `named` is whole. */
