#include "cli/doctor/doctor.h"

#include "cli/interrupt.h"
#include "cli/printable.h"
#include "cli/target.h"
#include "node/operator.h"
#include "service/vitals.h"

enum { SECONDS_DEFAULT = 2, SECONDS_MAX = 3600 };

static ny_code examine_directory(const char *path, json_t *findings, ny_status *status) {
    ny_node *node = NULL;
    ny_code code = ny_node_open(ny_os_real(), path, false, 0, &node, status);
    if (code != NY_OK) return code;
    json_t *facts = json_object();
    ny_tables tables = {0};
    ny_node_get_tables(node, &tables);
    ny_vitals_add(node, facts);
    ny_vitals_add_holds(&tables, NY_HISTORY_AGE_MICROS_DEFAULT / 1000000, ny_timestamp_micros(ny_node_snapshot(node)),
                        facts);
    ny_tables_free(&tables);
    ny_node_close(node);
    ny_vitals vitals = {NULL, facts, facts};
    ny_judge_vitals(&vitals, findings);
    ny_judge_balance(&vitals, 1, findings);
    ny_judge_holds(facts, findings);
    json_decref(facts);
    return NY_OK;
}

static void judge_catalog(ny_cli_roster *roster, json_t *findings) {
    json_t *tables = NULL, *holds = NULL;
    ny_status status;
    if (!*roster->leader.host) return;
    if (ny_cli_roster_ask_leader(roster, "tables", &tables, &status) != NY_OK ||
        ny_cli_roster_ask_leader(roster, "holds", &holds, &status) != NY_OK)
        ny_findings_add(findings,
                        (ny_finding){"no-leading-master", NY_CRITICAL,
                                     .remedy = "Run the doctor again: another master may lead by now."},
                        "The master at %s led a moment ago, but cannot describe the tables: %s",
                        ny_address_format(&roster->leader).text, status.message);
    ny_judge_replication(roster, tables, findings);
    ny_judge_holds(holds, findings);
    json_decref(tables);
    json_decref(holds);
}

static void judge_readings(const ny_cli_roster *roster, const json_t *before, const json_t *after, json_t *findings) {
    NY_ARRAY(ny_vitals) servers = {0};
    for (size_t i = 0; i < roster->servers.count; i++)
        if (roster->servers.items[i].silence.code == NY_OK)
            NY_PUSH(servers, (ny_vitals){roster->servers.items[i].name.text, json_array_get(before, i),
                                         json_array_get(after, i)});
    for (size_t i = 0; i < servers.count; i++) ny_judge_vitals(&servers.items[i], findings);
    ny_judge_balance(servers.items, servers.count, findings);
    free(servers.items);
}

static bool has_answer(const json_t *answers) {
    for (size_t i = 0; i < json_array_size(answers); i++)
        if (!json_is_null(json_array_get(answers, i))) return true;
    return false;
}

static ny_code examine_cluster(const char *target, const ny_login_options *login, unsigned seconds, json_t *findings,
                               ny_status *status) {
    ny_cli_roster roster;
    ny_code code = ny_cli_roster_open(target, login, &roster, status);
    json_t *before = code == NY_OK ? ny_cli_roster_ask_all(&roster, "vitals", NULL) : NULL;
    if (has_answer(before) && !ny_interrupt_wait(seconds * UINT64_C(1000)))
        code = ny_fail(status, NY_ABORTED, "interrupted");
    if (code == NY_OK) {
        json_t *after = ny_cli_roster_ask_all(&roster, "vitals", NULL);
        ny_judge_servers(&roster, findings);
        judge_readings(&roster, before, after, findings);
        judge_catalog(&roster, findings);
        ny_judge_clocks(&roster, findings);
        json_decref(after);
    }
    json_decref(before);
    ny_cli_roster_close(&roster);
    return code;
}

/* Findings in a row that have one remedy share it. */
static void print_text(const json_t *findings) {
    ny_buffer text = {0};
    size_t count = json_array_size(findings);
    for (size_t i = 0; i < count; i++) {
        const json_t *finding = json_array_get(findings, i);
        const char *remedy = ny_json_get_text(finding, "remedy");
        ny_put_format(&text, "%s, %s: ", ny_json_get_text(finding, "severity"), ny_json_get_text(finding, "cause"));
        (void)ny_put_printable(&text, ny_slice_of(ny_json_get_text(finding, "text")));
        ny_put_text(&text, "\n");
        if (strcmp(remedy, ny_json_get_text(json_array_get(findings, i + 1), "remedy")) != 0)
            ny_put_format(&text, "    %s\n\n", remedy);
    }
    if (count == 0) ny_put_text(&text, "All is well\n");
    else ny_put_format(&text, "Found %zu problem%s\n", count, count == 1 ? "" : "s");
    (void)fputs(ny_buffer_text(&text), stdout);
    ny_buffer_free(&text);
}

static void print_json(json_t *findings) {
    json_t *all = json_pack("{s:b,s:O}", "healthy", json_array_size(findings) == 0, "findings", findings);
    (void)json_dumpf(all, stdout, JSON_INDENT(2));
    printf("\n");
    json_decref(all);
}

static ny_exit run(const ny_arguments *arguments) {
    const char *target = arguments->operands.items[0];
    unsigned seconds = SECONDS_DEFAULT;
    ny_client_options client;
    ny_status status;
    if (ny_cli_target_options(arguments, &client, &status) != NY_OK ||
        ny_arguments_number(arguments, "seconds", 0, SECONDS_MAX, &seconds, &status) != NY_OK)
        return ny_cli_usage_failure(arguments->command, &status);
    json_t *findings = json_array();
    ny_code code = ny_cli_roster_is_target(target) ? examine_cluster(target, &client.login, seconds, findings, &status)
                                                   : examine_directory(target, findings, &status);
    if (code == NY_OK && ny_arguments_get(arguments, "json")) print_json(findings);
    else if (code == NY_OK) print_text(findings);
    ny_exit result = json_array_size(findings) == 0 ? NY_EXIT_OK : NY_EXIT_FAILED;
    json_decref(findings);
    return code == NY_OK ? result : ny_cli_failure(&status);
}

static const ny_option options[] = {
    {.name = "seconds", .value = "N", .help = "How long to watch the load and the disks; 2 by default"},
    {.name = "json", .help = "Print the findings as JSON"},
};

const ny_command ny_doctor_command = {
    .name = "doctor",
    .operands = "TARGET",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Say what is wrong or slow, and what to do about it",
    .description = "Looks for dead servers, missing replicas, hot and skewed tablets, slow, full and failed disks,\n"
                   "merge debt, overload, consumers that pin history, clock skew and too many tablets. It changes\n"
                   "nothing. Exits with 0 only if all is well.\n",
    .examples = "nyala doctor kudu://127.0.0.1:7051\n"
                "nyala doctor db --json\n",
    .options = options,
    .option_count = NY_COUNT(options),
    .run = run,
};
