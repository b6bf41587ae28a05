#include "base/size.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* K and KiB are 1,024 bytes and KB is 1,000, as in GNU's tools. 0 for anything else. */
static double unit_bytes(const char *unit) {
    static const char prefixes[] = "kmgt";
    if (!unit[0] || strcasecmp(unit, "b") == 0) return 1;
    const char *prefix = strchr(prefixes, tolower((unsigned char)unit[0]));
    bool binary = !unit[1] || strcasecmp(unit + 1, "ib") == 0;
    if (!prefix || (!binary && strcasecmp(unit + 1, "b") != 0)) return 0;
    double bytes = 1;
    for (const char *step = prefixes; step <= prefix; step++) bytes *= binary ? 1024 : 1000;
    return bytes;
}

bool ny_size_parse(const char *text, size_t *bytes) {
    char *unit;
    double size = strtod(text, &unit);
    bool plain_number = unit == text + strspn(text, "0123456789.");
    size *= unit_bytes(unit + strspn(unit, " "));
    if (!plain_number || !(size >= 1 && size < 0x1p62)) return false;
    *bytes = (size_t)size;
    return true;
}
