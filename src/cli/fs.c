/* `nyala fs`. */
#include "cli/fs.h"

static const ny_command *const actions[] = {&ny_fs_check_command, &ny_fs_update_dirs_command};

const ny_command ny_fs_command = {
    .name = "fs",
    .operands = "ACTION",
    .summary = "Check a stopped server's directories, or change which it has",
    .description = "Each action takes the flags that name the server's directories, as the server does.\n",
    .examples = "nyala fs check --fs_wal_dirs=/a/nyala,/b/nyala\n"
                "nyala fs update_dirs --fs_wal_dirs=/a/nyala,/c/nyala\n",
    .actions = actions,
    .action_count = NY_COUNT(actions),
};
