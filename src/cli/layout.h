/* Kudu's directory flags, for commands that open a server's directories while it is stopped. */
#pragma once

#include "cli/command.h"
#include "disk/disk.h"

#define NY_LAYOUT_OPTIONS                                                                                              \
    {.name = "fs_wal_dir", .value = "DIR", .help = "The WAL directory, as the server is given it"},                    \
        {.name = "fs_wal_dirs", .value = "DIRS", .help = "Instead: several, with commas"},                             \
        {.name = "fs_data_dirs", .value = "DIRS", .help = "The data directories, with commas"}, {                      \
        .name = "fs_metadata_dir", .value = "DIR", .help = "The metadata directory, if it is none of those"            \
    }

/* `out` borrows from the arguments. The caller may have set its `directory`. */
NY_MUST_USE ny_code ny_cli_read_layout(const ny_arguments *arguments, ny_disk_layout *out, ny_status *status);
