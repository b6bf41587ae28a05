/* Downloads from Ranger Admin's REST API, and their copies on disk. One thread at a time; every call blocks. */
#pragma once

#include "auth/kerberos.h"
#include "auth/ranger/document.h"
#include "auth/ranger/settings.h"

typedef struct {
    const ny_ranger_settings *settings;
    ny_kerberos *kerberos; /* Or NULL. */
    const char *ca_file;
    const atomic_bool *stop;
    size_t current_url; /* The one that answered last. */
    int64_t activation_ms;
} ny_ranger_admin;

typedef enum {
    NY_ADMIN_SENT,
    NY_ADMIN_UNCHANGED,
    NY_ADMIN_NO_SERVICE, /* It says so itself. */
    NY_ADMIN_NO_PAGE,    /* Any other 404. */
    NY_ADMIN_REFUSED,
    NY_ADMIN_UNREACHABLE,
} ny_admin_answer;

/* Tries each URL in turn. Unless the answer is one of the first two, the status says why. */
ny_admin_answer ny_admin_download(ny_ranger_admin *admin, const char *service, ny_document_kind kind,
                                  int64_t known_version, ny_buffer *body, ny_status *status);

/* The files have the names that Kudu's plugin gives them, and its files can be read. See docs/formats/ranger.md. */
NY_MUST_USE ny_code ny_admin_cache_write(const char *directory, const char *service, ny_document_kind kind,
                                         ny_slice json, ny_status *status);
NY_MUST_USE ny_code ny_admin_cache_read(const char *directory, const char *service, ny_document_kind kind,
                                        ny_service_type type, ny_document **out, ny_status *status);
NY_MUST_USE ny_code ny_admin_cache_remove(const char *directory, const char *service, ny_document_kind kind,
                                          ny_status *status);
