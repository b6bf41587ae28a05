/* One statement's translation: what dialect.c, which reads the statement, shares with expand.c. */
#pragma once

#include "pgwire/catalog/definitions.h"
#include "pgwire/catalog/facts.h"

typedef struct {
    ny_pg_catalog_facts facts;
    bool is_used[NY_PG_RELATIONS_MAX];
    size_t expanded_bytes;
    ny_pg_error *error;
    bool failed; /* Sticks. */
} ny_pg_translation;

/* -1 if no relation has that name after `prefix`, in any case. */
int ny_pg_relation_find(const char *prefix, ny_slice name);
/* Appends a definition's text with its facts and arguments filled in, and marks the relations that it uses. */
void ny_pg_expand(ny_pg_translation *translation, const char *body, const ny_slice *arguments, size_t count,
                  ny_buffer *out);
/* Appends "a AS (...), b AS (...)" for the relations that are marked, and those that they need. */
void ny_pg_put_used_relations(ny_pg_translation *translation, ny_buffer *out);
