/* What ranger.c and inquiry.c share. */
#pragma once

#include "auth/ranger/audit.h"
#include "auth/ranger/groups.h"
#include "auth/ranger/ranger.h"
#include "auth/ranger/source.h"
#include "os/lock.h"
#include "os/task.h"

struct ny_ranger {
    const ny_flags *flags;
    ny_ranger_settings settings;
    ny_group_cache *groups;
    ny_audit *audit; /* Or NULL. */
    atomic_bool is_stopping;

    ny_queue *loop; /* Serves no socket, so it may block. It owns the rest of this group. */
    ny_timer *timer;
    ny_ranger_admin admin;
    ny_ranger_source sources[NY_SERVICE_TYPES][NY_DOCUMENT_KINDS];
    uint64_t next_download_ms;

    ny_mutex mutex;
    ny_service_state services[NY_SERVICE_TYPES];
};
