#include "cli/fs.h"

static ny_exit run(const ny_arguments *arguments) {
    ny_status status;
    ny_disk_layout layout = {.directory = arguments->operands.count ? arguments->operands.items[0] : NULL};
    if (ny_cli_read_layout(arguments, &layout, &status) != NY_OK)
        return ny_cli_usage_failure(arguments->command, &status);
    return ny_cli_check(arguments, &layout);
}

static const ny_option options[] = {NY_LAYOUT_OPTIONS,
                                    {.name = "verbose", .help = "Also list the files that are sound"}};

const ny_command ny_fs_check_command = {
    .name = "fs check",
    .operands = "[DIR]",
    .operands_max = 1,
    .summary = "Verify a server's directories and every file in them",
    .description = "Verifies that each directory is there and belongs to the server, that each WAL directory has its\n"
                   "log, and every checksum of every file. It names the replicas that a start with these flags would\n"
                   "fail, and changes nothing. DIR is for a server that is run as 'nyala serve DIR'.\n",
    .examples = "nyala fs check --fs_wal_dirs=/a/nyala,/b/nyala --fs_metadata_dir=/var/lib/nyala\n"
                "nyala fs check db\n",
    .options = options,
    .option_count = NY_COUNT(options),
    .allows_one_dash = true,
    .run = run,
};
