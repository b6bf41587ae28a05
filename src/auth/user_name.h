/* Which texts may name a user. */
#pragma once

#include "auth/identity.h"
#include "column/utf8.h"

/* UTF-8 without control characters, neither empty nor too long. */
static inline bool ny_is_user_name(ny_slice name) {
    for (size_t i = 0; i < name.size; i++)
        if (name.data[i] < ' ' || name.data[i] == 0x7f) return false;
    return name.size > 0 && name.size <= NY_USER_BYTES_MAX && ny_utf8_is_valid(name);
}
