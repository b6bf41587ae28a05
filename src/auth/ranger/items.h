/* Reads a policy's items: who may do what, or sees what. */
#pragma once

#include "auth/ranger/policies.h"

typedef struct {
    ny_service_type service;
    ny_name_set access_types; /* Those of the service's definition, if it came with one. */
} ny_item_rules;

/* Fills the lists of a policy whose other fields are read, and adds to its breadth. */
void ny_policy_read_items(ny_json_reader *reader, const json_t *object, const ny_item_rules *rules, ny_policy *policy);

/* Ranger adds members from release to release, so an unknown one is no error. It may be a typing mistake, though, if
 * the file was written by hand. `known` has a space before and after each. */
void ny_note_unknown_members(ny_json_reader *reader, json_t *object, const char *known, const ny_policy *policy);
