/* Keytabs and private keys must not be open to the machine's other users. */
#pragma once

#include "base/status.h"

/* Fails if the file is missing, or if everyone can read it and that is not allowed. The message does not name it. */
NY_MUST_USE ny_code ny_private_file_check(const char *path, bool allows_world_readable, ny_status *status);
