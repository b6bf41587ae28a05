/* A property names the sequence column for users, and a flag marks it in the schema, which is what tablets log. These
 * keep the two in step. Private to this folder. */
#pragma once

#include "catalog/draft.h"

/* The property, if it names the column `name`; else NULL. */
ny_property *ny_draft_sequence_naming(const ny_draft *draft, const char *name);
/* Flags the column that the property names and no other. The property then has the column's own spelling. */
NY_MUST_USE ny_code ny_draft_mark_sequence(ny_draft *draft, ny_status *status);
/* Whether the flagged column is another than in `schema`. */
bool ny_draft_changes_sequence(const ny_draft *draft, const ny_schema *schema);

/* Both give NULL if there is none. */
ny_property *ny_draft_find_property(const ny_draft *draft, const char *key);
ny_column *ny_draft_find_named(const ny_draft *draft, const char *name); /* As a property names it. */
