/* Where a transaction has rows, so that its scans know where to ask for them. */
#pragma once

#include "catalog/table.h"
#include "column/staging.h"

typedef struct {
    ny_id tablet_id;
    ny_timestamp latest; /* Of the latest batch that it took. */
} ny_staged_tablet;

typedef struct {
    ny_staging terms;
    NY_ARRAY(ny_staged_tablet) tablets; /* By id. */
} ny_staged;

void ny_staged_note(ny_staged *staged, const ny_id *tablet_id, ny_timestamp timestamp);
/* These accept NULL. */
ny_timestamp ny_staged_latest(const ny_staged *staged, const ny_id *tablet_id); /* 0 if it has taken none. */
ny_timestamp ny_staged_latest_in_table(const ny_staged *staged, const ny_table *table);
bool ny_staged_touches(const ny_staged *staged, const ny_table *table);
