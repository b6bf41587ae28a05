/* Edits to a sound manifest, under a checksum that matches. */
#include "catalog/definition.h"
#include "sql/backup/manifest.h"

static void next_id(void *context, uint8_t bytes[NY_ID_CHARS / 2]) {
    memset(bytes, ++*(uint8_t *)context, NY_ID_CHARS / 2);
}

static void put_sample(ny_buffer *out) {
    const ny_column key = {.name = "k", .type.kind = NY_INT32};
    const ny_table_spec spec = {.name = "t", .columns = &key, .column_count = 1, .key_count = 1};
    ny_backup_manifest manifest = {.number = 2, .snapshot = 1 << 20, .consumer = ny_strdup("backup-1")};
    ny_backup_piece piece = {.after = 1, .rows = 3, .bytes = 100};
    uint8_t id = 0;
    ny_status status;
    NY_ASSERT(ny_table_create(&spec, (ny_id_source){next_id, &id}, 0, &piece.table, &status) == NY_OK);
    NY_PUSH(manifest.pieces, piece);
    NY_PUSH(manifest.note_keys, ny_strdup("database/d"));
    NY_PUSH(manifest.note_values, ny_strdup(""));
    ny_backup_manifest_encode(&manifest, out);
    ny_backup_manifest_free(&manifest);
}

static void decode(ny_slice text) {
    ny_backup_manifest manifest;
    ny_status status;
    if (ny_backup_manifest_decode(text, &manifest, &status) == NY_OK)
        for (size_t i = 0; i < manifest.pieces.count; i++) {
            NY_ASSERT(manifest.pieces.items[i].after < manifest.number);
            char *name = ny_backup_piece_file_name(&manifest.pieces.items[i]);
            NY_ASSERT(!strchr(name, '/'));
            free(name);
        }
    ny_backup_manifest_free(&manifest);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    decode((ny_slice){data, size});
    ny_buffer sample = {0}, sealed = {0};
    put_sample(&sample);
    uint8_t *members = (uint8_t *)memchr(sample.data, ',', sample.size) + 1;
    size_t member_bytes = sample.size - (size_t)(members - sample.data);
    for (size_t i = 0; i + 2 < size; i += 3) members[(size_t)(data[i] << 8 | data[i + 1]) % member_bytes] = data[i + 2];
    ny_backup_manifest_seal((ny_slice){members, member_bytes}, &sealed);
    decode(ny_buffer_slice(&sealed));
    ny_buffer_free(&sample);
    ny_buffer_free(&sealed);
    return 0;
}
