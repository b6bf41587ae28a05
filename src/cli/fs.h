/* What the actions of `nyala fs` share with each other and with `nyala check`. */
#pragma once

#include "cli/layout.h"

extern const ny_command ny_fs_check_command, ny_fs_update_dirs_command;

/* Verifies all files, and prints what it finds. Reads the option `verbose`. */
ny_exit ny_cli_check(const ny_arguments *arguments, const ny_disk_layout *layout);
