/* Making, finding and dropping tags (catalog/tags.h). Tables go by their stored names, and NULL stands for all that the
 * user can see. */
#pragma once

#include "catalog/tags.h"
#include "client/client.h"

typedef struct {
    char *table_name, *name;
    ny_timestamp position;
} ny_listed_tag;
typedef NY_ARRAY(ny_listed_tag) ny_listed_tags;

/* Appends them by table and name. */
NY_MUST_USE ny_code ny_client_list_tags(ny_client *client, const char *table_name, ny_listed_tags *out,
                                        ny_status *status);
void ny_listed_tags_free(ny_listed_tags *tags);
/* NY_NOT_FOUND if there is none; NY_INVALID_ARGUMENT if tables have it at different times. */
NY_MUST_USE ny_code ny_client_find_tag(ny_client *client, const char *table_name, const char *name,
                                       ny_timestamp *position, ny_status *status);

typedef enum { NY_TAG_MUST_BE_NEW, NY_TAG_KEEPS_OLD, NY_TAG_REPLACES_OLD } ny_tag_clash;
typedef struct {
    const char *name;
    const char *const *table_names; /* With none, all tables. */
    size_t table_count;
    ny_timestamp position; /* 0 for the present, which is then put here. */
    ny_tag_clash clash;
    size_t changed_count; /* Set to the number of tables that gained or lost the tag. */
} ny_tag_request;

/* Once this succeeds, every table can be read at the position until its tag is dropped. It fails if one's history has
 * expired, and then takes back what it has done. */
NY_MUST_USE ny_code ny_client_create_tag(ny_client *client, ny_tag_request *request, ny_status *status);
/* A table without the tag is passed over. */
NY_MUST_USE ny_code ny_client_drop_tag(ny_client *client, ny_tag_request *request, ny_status *status);

/* What a request that succeeded has done, as a line for the user. */
const char *ny_tag_summarize_creation(const ny_tag_request *request, ny_arena *arena);
const char *ny_tag_summarize_drop(const ny_tag_request *request, ny_arena *arena);
