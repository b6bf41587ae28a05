/* What slows this server down, as the doctor would say it. Rates are taken between two questions, so nothing is
 * measured while nobody asks. */
#include "service/diagnosis.h"
#include "service/facts/topics.h"

enum { FRESH_MICROS = 4 * 1000000, FORGOTTEN_MICROS = 60 * 1000000 };

/* The other causes show in the states of disks and tablets. */
static bool is_about_speed(const json_t *finding) {
    static const char *const causes[] = {"slow-disk", "overload", "merge-debt", "too-many-tablets"};
    for (size_t i = 0; i < NY_COUNT(causes); i++)
        if (strcmp(ny_json_get_text(finding, "cause"), causes[i]) == 0) return true;
    return false;
}

static void examine_locked(ny_facts *self, const char *name, bool has_earlier) {
    ny_status ignored;
    json_t *vitals = json_object(), *findings = json_array();
    (void)ny_describe_vitals(self->server, NULL, vitals, &ignored);
    ny_judge_vitals(&(ny_vitals){name, has_earlier ? self->vitals : vitals, vitals}, findings);
    for (size_t i = json_array_size(findings); i-- > 0;)
        if (!is_about_speed(json_array_get(findings, i))) json_array_remove(findings, i);
    json_object_del(vitals, "tablets"); /* They are judged by the later reading alone. */
    json_decref(self->vitals);
    json_decref(self->slowness);
    self->vitals = vitals;
    self->slowness = findings;
}

json_t *ny_facts_find_slowness(const ny_server *server, const char *name) {
    ny_facts *self = server->facts;
    ny_mutex_lock(&self->mutex);
    uint64_t age_micros = ny_os_monotonic_micros(server->os) - ny_json_get_count(self->vitals, "monotonic_micros");
    if (!self->vitals || age_micros > FRESH_MICROS)
        examine_locked(self, name, self->vitals && age_micros < FORGOTTEN_MICROS);
    json_t *findings = json_deep_copy(self->slowness);
    ny_mutex_unlock(&self->mutex);
    return findings;
}
