/* A scan for a reader who may see only part of the table. */
#pragma once

#include "column/restriction.h"
#include "tablet/tablet.h"

/* As ny_scan_open, but the table has only the rows that pass the filter. So in a diff scan or a scan of changes, a row
 * that ceases to pass is deleted, and one that begins to is inserted. An update is a change only if the reader can
 * tell.
 *
 * The cells come unmasked. It is for the caller to mask them, and to keep hidden columns out of the spec and masked
 * ones out of its predicates. The restriction is copied. */
NY_MUST_USE ny_code ny_scan_open_restricted(ny_tablet *tablet, const ny_scan_spec *spec,
                                            const ny_restriction *restriction, ny_scan **out, ny_status *status);
