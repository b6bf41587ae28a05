#include <inttypes.h>

#include "cli/fs.h"
#include "cli/target.h"
#include "node/check.h"
#include "sql/text/words.h"

static void report(void *context, const char *path, const char *table, uint64_t size_bytes, const ny_status *problem) {
    const bool *verbose = context;
    if (!problem) {
        if (*verbose) printf("ok %s (%" PRIu64 " bytes)\n", path, size_bytes);
        return;
    }
    ny_status described = *problem;
    if (table) ny_status_prefix(&described, "table %s", table);
    ny_cli_print_message("damaged: ", described.message);
}

ny_exit ny_cli_check(const ny_arguments *arguments, const ny_disk_layout *layout) {
    ny_status status;
    bool verbose = ny_arguments_get(arguments, "verbose") != NULL;
    ny_check_summary found;
    if (ny_node_check_layout(ny_os_real(), layout, report, &verbose, &found, &status) != NY_OK)
        return ny_cli_failure(&status);
    printf("%s: ", found.problem_count ? "FAILED" : "ok");
    if (found.root_count > 1) printf("%" PRIu64 " directories, ", found.root_count);
    printf("%" PRIu64 " table%s, %" PRIu64 " file%s, %" PRIu64 " bytes checked\n", found.table_count,
           ny_text_plural(found.table_count), found.file_count, ny_text_plural(found.file_count), found.size_bytes);
    if (found.problem_count == 0) return NY_EXIT_OK;
    ny_status_set(&status, NY_CORRUPTION, "found %" PRIu64 " problem%s in %s", found.problem_count,
                  ny_text_plural(found.problem_count), layout->directory ? layout->directory : layout->wal_list);
    return ny_cli_failure(&status);
}

static ny_exit run(const ny_arguments *arguments) {
    ny_status status;
    ny_client_options unused;
    if (ny_cli_target_options(arguments, &unused, &status) != NY_OK)
        return ny_cli_usage_failure(arguments->command, &status);
    if (ny_target_is_server(arguments->operands.items[0])) {
        ny_status_set(&status, NY_INVALID_ARGUMENT,
                      "check reads a directory's files; stop the server and give its directory");
        return ny_cli_usage_failure(arguments->command, &status);
    }
    return ny_cli_check(arguments, &(ny_disk_layout){.directory = arguments->operands.items[0]});
}

static const ny_option options[] = {{.name = "verbose", .help = "Also list the files that are sound"}};

const ny_command ny_check_command = {
    .name = "check",
    .operands = "DIR",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Verify every checksum of a database",
    .description = "Reads every file of a database that no process has open, verifies its checksums, and names each\n"
                   "damaged file. It changes nothing. The exit code is 0 only if all is sound.\n",
    .examples = "nyala check db\n"
                "nyala check /backups/db --verbose\n",
    .options = options,
    .option_count = NY_COUNT(options),
    .run = run,
};
