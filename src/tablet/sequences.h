/* The sequences that a batch's writes are compared with. Only the writer reads them. */
#pragma once

#include "tablet/markers.h"
#include "tablet/places.h"

/* For each key: the sequence of its live row, or else of its marker, or else NULL. `places` are from ny_probe. */
NY_MUST_USE ny_code ny_sequences_read(const ny_tablet *tablet, const ny_probe_keys *keys, const ny_place *places,
                                      ny_sequence *out, ny_status *status);
/* Sets out[i] to the cell of place number i, for those that have a part. */
NY_MUST_USE ny_code ny_sequences_read_rows(const ny_sorted_places *places, const ny_column *column, ny_sequence *out,
                                           ny_status *status);
/* For each of a batch's rows: its cell of the column, which means nothing unless the row sets it. */
void ny_sequences_widen(const ny_vector *cells, ny_sequence *out);

/* Writer. Reads the expiry's column in the same way, and makes the rows that have not expired look absent. */
NY_MUST_USE ny_code ny_places_keep_expired(const ny_tablet *tablet, ny_batch_expiry expiry, ny_place *places,
                                           uint32_t key_count, ny_status *status);
