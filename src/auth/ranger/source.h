/* Keeps one document current, from a file or from Ranger Admin. After a failure, the last good one stays. One thread at
 * a time; every call blocks. */
#pragma once

#include <sys/stat.h>

#include "auth/ranger/admin.h"

typedef struct {
    ny_document_kind kind;
    ny_service_type type;
    const char *file, *service; /* One of them, or neither; else empty. */
    ny_document *document;      /* NULL until there is one. */
    uint64_t hash;              /* Of the text that it was made from; 0 for the cache's. */
    struct stat settled;        /* The file as last read, if it had then been left alone for a while. */
    uint64_t complaint_hash;    /* So that a failure is logged once. */
} ny_ranger_source;

/* These log what changes. `is_forced` reads everything, whatever seems to be unchanged. */
NY_MUST_USE ny_code ny_ranger_source_read_file(ny_ranger_source *source, bool is_forced, ny_status *status);
/* Sets *is_admin_down if no URL answers, and does not try if it is set, so that a round waits for one time-out only. */
NY_MUST_USE ny_code ny_ranger_source_download(ny_ranger_source *source, ny_ranger_admin *admin, bool is_forced,
                                              bool *is_admin_down, ny_status *status);
