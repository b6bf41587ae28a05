/* A new table is loaded under another name and renamed when it is complete, so even a crash leaves no part of it. */
#pragma once

#include "catalog/unfinished.h"
#include "client/client.h"

#define NY_WORKING_TABLE_COMMENT "Left by an import that did not finish. It can be dropped."
/* Of the final name, in a working one. */
enum { NY_WORKING_STEM_BYTES_MAX = NY_NAME_BYTES_MAX - sizeof NY_UNFINISHED_SUFFIX - sizeof "-12345678" };

/* Where there are other clients, each call gives another name. The caller frees it. */
NY_RETURNS_MEMORY char *ny_working_table_name(const ny_client *client, const char *stored_name);
/* Drops the table if it exists and has that comment. */
NY_MUST_USE ny_code ny_working_table_drop(ny_client *client, const char *name, ny_status *status);
