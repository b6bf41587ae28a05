/* One of Ranger Admin's downloads, parsed. Immutable and counted, so any thread may hold one. */
#pragma once

#include "auth/ranger/policies.h"
#include "auth/ranger/roles.h"
#include "auth/ranger/tags.h"

typedef enum { NY_POLICIES, NY_ROLES, NY_TAGS, NY_DOCUMENT_KINDS } ny_document_kind;
enum { NY_DOCUMENT_BYTES_MAX = 64 << 20 };

typedef struct {
    ny_refs refs;
    ny_arena arena;
    int64_t version;   /* -1 if it has none. */
    const char *notes; /* Lines for the operator, about what was understood only in part. */
    /* That of its kind. */
    const ny_policy_set *policies;
    const ny_roles *roles;
    const ny_tags *tags;
} ny_document;

/* All or nothing: one bad policy is NY_INVALID_ARGUMENT, since it might have been a deny. */
NY_MUST_USE ny_code ny_document_parse(ny_slice json, ny_document_kind kind, ny_service_type service, ny_document **out,
                                      ny_status *status);
ny_document *ny_document_retain(ny_document *document); /* Both accept NULL. */
void ny_document_release(ny_document *document);

/* What is known of one service. Each is NULL until it has been loaded. */
typedef struct {
    ny_document *documents[NY_DOCUMENT_KINDS];
} ny_service_state;
