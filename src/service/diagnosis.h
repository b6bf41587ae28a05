/* Findings, and the judgement of one server, which `nyala doctor` and the dashboard share. */
#pragma once

#include "service/facts.h"

/* Two readings of one server's topic "vitals", some seconds apart. A directory that no server holds has no name, and
 * its one reading twice. */
typedef struct {
    const char *name;
    const json_t *before, *after;
} ny_vitals;

typedef enum { NY_WARNING, NY_CRITICAL } ny_severity;

typedef struct {
    const char *cause;
    ny_severity severity;
    const char *server, *directory, *table, *tablet, *consumer; /* NULL for those that it is not about. */
    const char *remedy;
} ny_finding;
/* Adds it to the JSON array, in which the critical ones come first. The format says what was seen. */
void ny_findings_add(json_t *findings, ny_finding finding, const char *format, ...) NY_PRINTF(3, 4);

/* By how much a count has risen. 0 if the first is missing, or the count has started again. */
uint64_t ny_count_risen(const json_t *before, const json_t *after, const char *key);
double ny_vitals_seconds(const ny_vitals *vitals); /* Between the two readings. */

void ny_judge_vitals(const ny_vitals *vitals, json_t *findings);
