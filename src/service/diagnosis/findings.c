/* What the judges share. */
#include <stdarg.h>
#include <stdio.h>

#include "service/diagnosis.h"

static size_t count_critical(const json_t *findings) {
    size_t count = 0;
    while (strcmp(ny_json_get_text(json_array_get(findings, count), "severity"), "critical") == 0) count++;
    return count;
}

void ny_findings_add(json_t *findings, ny_finding finding, const char *format, ...) {
    char text[4 * sizeof(ny_status)];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    bool is_critical = finding.severity == NY_CRITICAL;
    json_t *row = json_object();
    ny_json_set_text(row, "cause", finding.cause);
    ny_json_set_text(row, "severity", is_critical ? "critical" : "warning");
    ny_json_set_text(row, "server", finding.server);
    ny_json_set_text(row, "directory", finding.directory);
    ny_json_set_text(row, "table", finding.table);
    ny_json_set_text(row, "tablet", finding.tablet);
    ny_json_set_text(row, "consumer", finding.consumer);
    ny_json_set_text(row, "text", text);
    ny_json_set_text(row, "remedy", finding.remedy);
    json_array_insert_new(findings, is_critical ? count_critical(findings) : json_array_size(findings), row);
}

uint64_t ny_count_risen(const json_t *before, const json_t *after, const char *key) {
    uint64_t from = ny_json_get_count(before, key), to = ny_json_get_count(after, key);
    return before && to > from ? to - from : 0;
}

double ny_vitals_seconds(const ny_vitals *vitals) {
    return (double)ny_count_risen(vitals->before, vitals->after, "monotonic_micros") / 1e6;
}
