/* The table properties that Nyala knows, and the limits on all of them. */
#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#include "catalog/draft.h"
#include "catalog/tags.h"
#include "column/format.h"
#include "column/utf8.h"

enum { PROPERTIES_MAX = 256, REMEMBER_DELETES_SEC_DEFAULT = 7 * 24 * 3600 };

static ny_code parse_number(ny_property property, int64_t min, int64_t max, int64_t *out, ny_status *status) {
    char *end = NULL;
    errno = 0;
    *out = strtoll(property.value, &end, 10);
    if (errno == 0 && end != property.value && *end == '\0' && *out >= min && *out <= max) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "property %s takes a whole number from %" PRId64 " to %" PRId64 ", not %s", property.key, min, max,
                   ny_quote_text(property.value).text);
}

static ny_code parse_flag(ny_property property, bool *out, ny_status *status) {
    *out = strcasecmp(property.value, "true") == 0 || strcmp(property.value, "1") == 0;
    if (*out || strcasecmp(property.value, "false") == 0 || strcmp(property.value, "0") == 0) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "property %s takes true or false, not %s", property.key,
                   ny_quote_text(property.value).text);
}

static bool has_prefix(const char *text, const char *prefix) {
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static ny_code parse_property(ny_property property, ny_table_settings *settings, ny_status *status) {
    if (!*property.key) return ny_fail(status, NY_INVALID_ARGUMENT, "a property's name must not be empty");
    ny_code code = ny_utf8_check("a property's name", property.key, NY_NAME_BYTES_MAX, status);
    if (code == NY_OK) code = ny_utf8_check("a property's value", property.value, NY_COMMENT_BYTES_MAX, status);
    if (code != NY_OK) return code;
    if (strcmp(property.key, NY_PROPERTY_HISTORY_AGE) == 0)
        return parse_number(property, 0, INT32_MAX, &settings->history_max_age_sec, status);
    if (strcmp(property.key, NY_PROPERTY_HISTORY_BYTES) == 0)
        return parse_number(property, 0, INT64_MAX, &settings->history_max_bytes, status);
    if (strcmp(property.key, NY_PROPERTY_SEQUENCE_COLUMN) == 0) return NY_OK; /* It is checked with the columns. */
    if (strcmp(property.key, NY_PROPERTY_REMEMBER_DELETES) == 0)
        return parse_number(property, 0, INT32_MAX, &settings->remember_deletes_sec, status);
    if (strcmp(property.key, NY_PROPERTY_HOLD_BYTES) == 0)
        return parse_number(property, 0, INT64_MAX, &settings->hold_max_bytes, status);
    if (ny_property_consumer(property.key) || ny_property_tag(property.key))
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "property %s belongs to the table's change feed: set it on NAME$changes",
                       ny_quote_text(property.key).text);
    if (strcmp(property.key, NY_PROPERTY_MAINTENANCE_PRIORITY) == 0)
        return parse_number(property, INT32_MIN, INT32_MAX, &(int64_t){0}, status);
    if (strcmp(property.key, NY_PROPERTY_DISABLE_COMPACTION) == 0)
        return parse_flag(property, &settings->disable_compaction, status);
    if (!has_prefix(property.key, "kudu.") && !has_prefix(property.key, "nyala.")) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "unknown property %s; the known ones are " NY_PROPERTY_HOLD_BYTES ", %s, %s, %s, %s, %s and %s",
                   ny_quote_text(property.key).text, NY_PROPERTY_HISTORY_AGE, NY_PROPERTY_HISTORY_BYTES,
                   NY_PROPERTY_SEQUENCE_COLUMN, NY_PROPERTY_REMEMBER_DELETES, NY_PROPERTY_DISABLE_COMPACTION,
                   NY_PROPERTY_MAINTENANCE_PRIORITY);
}

ny_code ny_properties_parse(const ny_property *properties, size_t count, ny_table_settings *out, ny_status *status) {
    *out = (ny_table_settings){.history_max_age_sec = -1,
                               .history_max_bytes = -1,
                               .hold_max_bytes = -1,
                               .remember_deletes_sec = REMEMBER_DELETES_SEC_DEFAULT};
    if (count > PROPERTIES_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a table may have at most %d properties", PROPERTIES_MAX);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && strcmp(properties[i - 1].key, properties[i].key) >= 0)
            return ny_fail(status, NY_INVALID_ARGUMENT, "the properties are out of order");
        ny_code code = parse_property(properties[i], out, status);
        if (code != NY_OK) return code;
    }
    return NY_OK;
}
