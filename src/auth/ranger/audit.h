/* The audit log: a line of JSON for each decision, in Ranger's format, written in the background. */
#pragma once

#include "auth/ranger/decide.h"
#include "auth/ranger/settings.h"

typedef struct ny_audit ny_audit;

/* Borrows the settings for life. *out is NULL if they ask for no audit. Fails if the file cannot be written. */
NY_MUST_USE ny_code ny_audit_open(const ny_ranger_settings *settings, ny_audit **out, ny_status *status);
void ny_audit_close(ny_audit *audit); /* Writes what is left, so not from a task. Accepts NULL. */

typedef struct {
    const ny_ranger_asker *asker;
    const ny_decision *decision;
    const char *service_name; /* If there are no policies to say. */
    const char *client_host;  /* Or NULL. */
    const char *access;
    const char *const *names; /* The database, and so on down. */
    unsigned depth;
} ny_audit_event;

/* From any thread; it never waits for the disk. If the disk falls far behind, records are dropped and that is logged.
 */
void ny_audit_record(ny_audit *audit, const ny_audit_event *event);
