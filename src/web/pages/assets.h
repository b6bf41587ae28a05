/* Styles, scripts and pictures, which the build puts into the binary. */
#pragma once

#include "base/bytes.h"

#define NY_ASSETS_PATH "/assets/"

typedef struct {
    const char *name, *content_type;
    ny_slice bytes;
} ny_asset;

extern const ny_asset ny_assets[];     /* The last has no name. */
extern const char ny_assets_version[]; /* Changes with any of them, so that browsers may keep them. */
