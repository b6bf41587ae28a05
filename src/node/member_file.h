/* The file that makes a directory a member of a cluster. See docs/formats/member.md. */
#pragma once

#include "node/node.h"

#define NY_MASTERS_FILE "masters" /* Beside it. The cluster's agent keeps that one. */

typedef struct {
    ny_role role;
    ny_id cluster_id; /* Not set until it has entered one. */
} ny_member_file;

/* NY_NOT_FOUND if the directory is no member. */
NY_MUST_USE ny_code ny_member_file_read(ny_os *os, const char *directory, ny_member_file *out, ny_status *status);
/* As ny_dir_replace_file. */
NY_MUST_USE ny_code ny_member_file_write(ny_os *os, const char *directory, const ny_member_file *file, bool *in_doubt,
                                         ny_status *status);
