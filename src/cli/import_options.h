/* The flags of `nyala import`, as the library's options. */
#pragma once

#include "cli/command.h"
#include "sql/import/import.h"

extern const char *const ny_import_mode_names[5]; /* By ny_import_mode. */

/* *options borrows from the arguments and from `arena`. Its callbacks are left NULL. */
NY_MUST_USE ny_code ny_import_read_options(const ny_arguments *arguments, ny_arena *arena, ny_import_options *options,
                                           ny_status *status);
