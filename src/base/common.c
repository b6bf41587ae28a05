#include "base/common.h"

#include <stdio.h>
#include <stdlib.h>

void ny_assert_failed(const char *condition, const char *file, int line) {
    (void)fprintf(stderr, "nyala: internal error at %s:%d: %s\n", file, line, condition);
    abort();
}

#ifdef NY_PLANTED_BUGS
static const char *planted;

__attribute__((constructor)) static void read_planted_bug(void) {
    planted = getenv("NYALA_PLANT");
}

bool ny_bug_is_planted(const char *name) {
    return planted && strcmp(planted, name) == 0;
}
#endif
