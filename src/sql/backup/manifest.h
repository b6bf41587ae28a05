/* What one backup holds, and its form as JSON. No I/O. */
#pragma once

#include "catalog/table.h"
#include "os/file.h"

enum { NY_BACKUP_NUMBER_MAX = 999999, NY_BACKUP_MANIFEST_BYTES_MAX = 1 << 30 };

typedef struct {
    const ny_table *table;
    uint32_t after;                 /* 0 if the file has all rows. Else it has the changes since that backup... */
    uint64_t after_checksum;        /* ...whose manifest has this checksum. */
    uint64_t rows, bytes, checksum; /* Changes without rows have no file. */
} ny_backup_piece;

/* All zeros is empty. It owns what it points to. */
typedef struct {
    uint32_t number;
    ny_timestamp snapshot;
    char *consumer; /* The name of the holds that keep the changes for the next backup. */
    NY_ARRAY(ny_backup_piece) pieces;
    ny_names note_keys, note_values;
    uint64_t checksum; /* Set by decoding. */
} ny_backup_manifest;

void ny_backup_manifest_encode(const ny_backup_manifest *manifest, ny_buffer *out);
/* The caller frees *out, also after a failure. */
NY_MUST_USE ny_code ny_backup_manifest_decode(ny_slice text, ny_backup_manifest *out, ny_status *status);
void ny_backup_manifest_free(ny_backup_manifest *manifest);
/* Puts the checksum before the text of a manifest's members, as encoding does. */
void ny_backup_manifest_seal(ny_slice members, ny_buffer *out);

const ny_backup_piece *ny_backup_manifest_find(const ny_backup_manifest *manifest,
                                               const ny_id *table_id); /* Or NULL. */
static inline bool ny_backup_piece_has_file(const ny_backup_piece *piece) {
    return piece->after == 0 || piece->rows > 0;
}
NY_RETURNS_MEMORY char *ny_backup_piece_file_name(const ny_backup_piece *piece); /* The caller frees it. */
