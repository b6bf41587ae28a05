/* Where an export's bytes go: a temporary file that replaces the named one at the end, or a pipe or device. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

typedef struct ny_output ny_output;

/* "-" is standard output. */
NY_MUST_USE ny_code ny_output_open(const char *path, bool gzip, ny_output **out, ny_status *status);
NY_MUST_USE ny_code ny_output_write(ny_output *output, ny_slice bytes, ny_status *status);
/* An absolute path that someone else may write in place of ny_output_write; NULL if compressed or not a file. */
const char *ny_output_direct_path(const ny_output *output);
NY_MUST_USE ny_code ny_output_commit(ny_output *output, ny_status *status);
bool ny_output_is_replacing(const ny_output *output); /* Nothing shows under the name yet. */
void ny_output_close(ny_output *output);              /* Removes what was not committed. Accepts NULL. */
