#include <inttypes.h>

#include "cli/interrupt.h"
#include "cli/printable.h"
#include "cli/target.h"
#include "client/dropped.h"
#include "sql/table_name.h"

static ny_code compact_table(ny_client *client, const ny_table *table, ny_status *status) {
    ny_table_stats stats;
    ny_code code = ny_client_compact(client, table, status);
    if (code == NY_OK) code = ny_client_table_stats(client, table, &stats, status);
    if (code != NY_OK) return code;
    ny_buffer name = {0};
    ny_put_printable(&name, ny_slice_of(table->name));
    printf("%s: %" PRIu64 " row%s, %" PRIu64 " bytes\n", ny_buffer_text(&name), stats.live_rows,
           stats.live_rows == 1 ? "" : "s", stats.disk_bytes);
    ny_buffer_free(&name);
    return NY_OK;
}

static ny_code compact_named(ny_client *client, const char *text, ny_status *status) {
    const ny_table *table = NULL;
    ny_code code = ny_table_name_open_text(client, text, &table, status);
    if (code == NY_OK) code = compact_table(client, table, status);
    ny_table_release(table);
    return code;
}

static ny_code compact_all(ny_client *client, ny_status *status) {
    ny_names names = {0};
    ny_code code = ny_client_purge_overdue(client, status);
    if (code == NY_OK) code = ny_client_list_tables(client, &names, status);
    for (size_t i = 0; code == NY_OK && i < names.count; i++) {
        const ny_table *table = NULL;
        if (atomic_load(ny_interrupt_flag())) code = ny_fail(status, NY_ABORTED, "interrupted");
        else code = ny_client_open_table(client, names.items[i], &table, status);
        if (code == NY_OK) code = compact_table(client, table, status);
        ny_table_release(table);
    }
    ny_names_free(&names);
    return code;
}

static ny_exit run(const ny_arguments *arguments) {
    ny_client *client;
    ny_exit opened = ny_cli_open_target(arguments, false, &client);
    if (opened != NY_EXIT_OK) return opened;
    ny_status status;
    ny_code code = arguments->operands.count > 1 ? compact_named(client, arguments->operands.items[1], &status)
                                                 : compact_all(client, &status);
    ny_client_close(client);
    return code == NY_OK ? NY_EXIT_OK : ny_cli_failure(&status);
}

static const ny_option options[] = {NY_MEMORY_LIMIT_OPTION};

const ny_command ny_compact_command = {
    .name = "compact",
    .operands = "TARGET [TABLE]",
    .operands_min = 1,
    .operands_max = 2,
    .summary = "Rewrite tables into their smallest and fastest form",
    .description =
        "Writes recent changes into column files, merges those, and frees history that has expired, for\n"
        "one table or all. No query's answer changes. For all, it also purges the dropped tables whose time\n"
        "is up. Nyala also does this work in the background.\n",
    .examples = "nyala compact db\n"
                "nyala compact db flights\n",
    .options = options,
    .option_count = NY_COUNT(options),
    .run = run,
};
