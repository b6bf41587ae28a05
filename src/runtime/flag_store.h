/* What the files of flags.h share. Names here have underscores, never dashes. */
#pragma once

#include "runtime/flags.h"

typedef enum { NY_FLAG_UNKNOWN, NY_FLAG_SWITCH, NY_FLAG_NUMBER, NY_FLAG_FRACTION, NY_FLAG_TEXT } ny_flag_kind;

ny_flag_kind ny_kudu_flag_kind(const char *name); /* Of the flags that Nyala does not honour. */
ny_flag_kind ny_flag_kind_of(const char *name);   /* Of all. */
char *ny_flag_name(ny_arena *arena, const char *text, size_t size);

#define NY_REDACTED "<redacted>"
bool ny_flag_is_secret(const char *name);
/* The value as anyone may be shown it, in the arena: without secrets, and its URLs without logins and queries. */
const char *ny_flag_shown(ny_arena *arena, const char *name, const char *value);

/* While parsing, for a known flag. */
NY_MUST_USE ny_code ny_flags_set(ny_flags *flags, const char *name, const char *value, ny_status *status);
NY_MUST_USE ny_code ny_flags_check_protection(const ny_flags *flags, ny_status *status);
