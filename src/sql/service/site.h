/* What the SQL service needs of its server. It is kept apart so that a program without a server links none. */
#pragma once

#include "base/bytes.h"
#include "runtime/flags.h"
#include "runtime/sql_counts.h"
#include "sql/service.h"

typedef struct {
    const ny_server *server;
    const ny_flags *flags;
    ny_sql_counts *counts;
    struct ny_security *security;
    struct ny_node *node;
    const char *temp_directory;
    size_t memory_bytes;
    /* Whether the node holds every tablet, and all its users may do the same. Once it is false it stays so. */
    bool (*is_whole_and_open)(const ny_server *server);
    void (*put_masters)(const ny_server *server, ny_buffer *list); /* With commas. None before it has joined. */
} ny_sql_site;

NY_MUST_USE ny_code ny_sql_service_open_at(const ny_sql_site *site, ny_sql_service **out, ny_status *status);
