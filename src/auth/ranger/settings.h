/* Ranger's settings, from the flags and from the files that Kudu's plugin reads. Texts are empty, never NULL. */
#pragma once

#include "auth/ranger/hadoop_xml.h"
#include "auth/ranger/policies.h"
#include "runtime/flags.h"

typedef struct {
    ny_hadoop_config config; /* Owns the texts that the flags do not. */
    struct {
        const char *name; /* In Ranger Admin; */
        const char *file; /* or else this; or neither, for no such service. */
    } services[NY_SERVICE_TYPES];
    ny_name_set urls;
    const char *user, *password;
    bool uses_kerberos;
    uint64_t poll_ms, timeout_ms;
    const char *cache_dir;
    const char *cluster_name, *host_name;
    ny_name_set trusted_users;
    ny_principals superusers, unaudited;
    const char *audit_file;
    bool audits_to_log;
} ny_ranger_settings;

/* Borrows the flags for life. Free the settings even after a failure. */
NY_MUST_USE ny_code ny_ranger_settings_load(const ny_flags *flags, ny_ranger_settings *out, ny_status *status);
void ny_ranger_settings_free(ny_ranger_settings *settings);
