/* Values, schemas and predicates for the tests of src/column and src/catalog. */
#pragma once

#include "base/random.h"
#include "column/predicate.h"
#include "column/vector.h"
#include "testing.h"

#define INTEGER(number) ((ny_value){.integer = (number)})
#define STRING(literal) ((ny_value){.bytes = {(const uint8_t *)(literal), sizeof(literal) - 1}})
#define NULL_VALUE ((ny_value){.is_null = true})

void assert_hex(ny_slice bytes, const char *hex); /* Spaces in `hex` mean nothing. */
void assert_refused(ny_code code, const ny_status *status, ny_code wanted_code, const char *wanted_words);

ny_type sample_type(ny_physical physical); /* One that allows every value of the form, but for NY_I128. */
/* A few values of each form, ascending and crowded at the edges, so that random ones often meet. */
uint32_t sample_count(ny_physical physical);
ny_value sample_at(ny_physical physical, uint32_t at);
ny_value sample_value(ny_random *random, ny_physical physical);
ny_physical sample_key_physical(ny_random *random);
/* Any kind, not in normal form. Integers may lie outside the column's width. */
ny_predicate sample_predicate(ny_random *random, const ny_column *column, ny_arena *arena);
/* The plain meaning of predicates, for a row whose cells are indexed by column id. */
bool row_passes(const ny_schema *schema, const ny_predicate *predicates, uint32_t count, const ny_value *row);

const ny_schema *make_schema(const ny_column *columns, uint32_t column_count, uint32_t key_count); /* Ids from 0. */
const ny_schema *make_schema_of_every_type(void);

/* For fuzz targets, so that they reach deep without a corpus: half of all inputs stand for themselves, and the others
 * are edits to `valid`. Changes `valid` into the result, in memory of exactly its size. */
void fuzz_input(const uint8_t *data, size_t size, ny_buffer *valid);
