/* What the catalog's definitions call @tables, @user and so on, as literals. */
#pragma once

#include "pgwire/catalog/catalog.h"

typedef struct ny_pg_listed_table ny_pg_listed_table;

/* For one statement. Start with only the scene: names and tables are read once, when they are first needed. */
typedef struct {
    const ny_pg_scene *scene;
    ny_client *client;
    ny_namespace names;
    bool has_tables;
    NY_ARRAY(ny_pg_listed_table) tables;
} ny_pg_catalog_facts;
void ny_pg_catalog_facts_free(ny_pg_catalog_facts *facts);

NY_MUST_USE bool ny_pg_put_fact(ny_pg_catalog_facts *facts, ny_slice name, ny_buffer *sql, ny_pg_error *error);
