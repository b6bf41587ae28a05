#include "cli/layout.h"

#include "service/startup.h"

static const char *text_of(const ny_arguments *arguments, const char *name) {
    const char *text = ny_arguments_get(arguments, name);
    return text ? text : "";
}

ny_code ny_cli_read_layout(const ny_arguments *arguments, ny_disk_layout *out, ny_status *status) {
    ny_flags flags = {.fs_wal_dir = text_of(arguments, "fs_wal_dir"),
                      .fs_wal_dirs = text_of(arguments, "fs_wal_dirs"),
                      .fs_data_dirs = text_of(arguments, "fs_data_dirs"),
                      .fs_metadata_dir = text_of(arguments, "fs_metadata_dir")};
    return ny_startup_layout(&flags, out->directory, out, status);
}
