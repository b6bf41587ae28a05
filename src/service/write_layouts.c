#include "service/write_layouts.h"

#include "base/hash.h"
#include "rpc/message.h"

enum { KEPT_BYTES_MAX = 128 << 10 }; /* Of a client's schema. */

typedef struct ny_kept_layout {
    const ny_schema *schema; /* Retained, so that its address cannot come to mean another. */
    ny_slice client;
    ny_row_layout layout;
    ny_arena arena;
} kept_layout;

static void free_kept(kept_layout *kept) {
    if (!kept) return;
    ny_schema_release(kept->schema);
    ny_arena_free(&kept->arena);
    free(kept);
}

void ny_write_layouts_init(ny_write_layouts *layouts) {
    *layouts = (ny_write_layouts){0};
    ny_mutex_init(&layouts->mutex);
}

void ny_write_layouts_destroy(ny_write_layouts *layouts) {
    for (size_t i = 0; i < NY_COUNT(layouts->kept); i++) free_kept(layouts->kept[i]);
    ny_mutex_destroy(&layouts->mutex);
}

static ny_row_layout copy_layout(ny_row_layout layout, ny_arena *arena) {
    layout.columns = ny_arena_copy(arena, layout.columns, layout.column_count * sizeof *layout.columns);
    return layout;
}

static void keep(ny_write_layouts *layouts, size_t place, ny_slice client, const ny_schema *schema,
                 ny_row_layout layout) {
    kept_layout *kept = NY_NEW(kept_layout);
    kept->schema = ny_schema_retain(schema);
    kept->client = (ny_slice){ny_arena_copy(&kept->arena, client.data, client.size), client.size};
    kept->layout = copy_layout(layout, &kept->arena);
    ny_mutex_lock(&layouts->mutex);
    kept_layout *replaced = layouts->kept[place];
    layouts->kept[place] = kept;
    ny_mutex_unlock(&layouts->mutex);
    free_kept(replaced);
}

ny_code ny_write_layouts_match(ny_write_layouts *layouts, ny_slice client, const ny_schema *schema, ny_arena *arena,
                               ny_row_layout *out, bool *is_malformed, ny_status *status) {
    size_t place = ny_checksum(client, (uintptr_t)schema) % NY_COUNT(layouts->kept);
    ny_mutex_lock(&layouts->mutex);
    const kept_layout *kept = layouts->kept[place];
    bool is_kept = kept && kept->schema == schema && ny_slice_equal(kept->client, client);
    if (is_kept) *out = copy_layout(kept->layout, arena);
    ny_mutex_unlock(&layouts->mutex);
    *is_malformed = false;
    if (is_kept) return NY_OK;

    ProtobufCMessage *message = NULL;
    ny_code code = ny_message_decode(&kudu__schema_pb__descriptor, client, arena, &message, status);
    *is_malformed = code != NY_OK;
    if (code == NY_OK) code = ny_row_layout_match((Kudu__SchemaPB *)message, schema, arena, out, is_malformed, status);
    if (code == NY_OK && client.size <= KEPT_BYTES_MAX) keep(layouts, place, client, schema, *out);
    return code;
}
