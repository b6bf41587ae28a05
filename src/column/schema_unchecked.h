/* For schemas that the engine derives from a table's, and that no user sees. */
#pragma once

#include "column/schema.h"

/* As ny_schema_create, without its limits. Ids must be distinct. Names need not be, and it has no sequence column. */
const ny_schema *ny_schema_create_unchecked(const ny_schema *draft);
