/* The parts of reading a companion that a tablet does not do by itself. */
#include "node/feed.h"

#include "column/key.h"
#include "node/internal.h"

ny_timestamp ny_node_feed_now(ny_node *node) {
    ny_timestamp now = ny_node_now(node);
    for (size_t i = 0; i < node->env.log_count; i++) {
        const ny_shared_log *log = &node->env.logs[i];
        if (log->wal && (ny_wal_lacks_room(log->wal) || ny_root_get_state(log->root) == NY_ROOT_FULL))
            now = NY_MIN(now, atomic_load(&node->safe_time.bound));
    }
    return NY_MAX(now, ny_node_snapshot(node));
}

ny_timestamp ny_node_latest_position(ny_node *node) {
    return ny_timestamp_from_micros(ny_timestamp_micros(ny_node_now(node)) + NY_FUTURE_MICROS_MAX);
}

/* Encodes the first `count` cells of a key of `from` again, as the start of a key of `to`. */
static void recode_key(ny_slice key, const ny_schema *from, const ny_schema *to, uint32_t count, ny_buffer *out) {
    ny_arena arena = {0};
    ny_reader reader = {.rest = key};
    for (uint32_t c = 0; c < count; c++) {
        ny_physical physical = ny_type_physical(from->columns[c].type);
        ny_value cell = ny_key_read_value(&reader, physical, c + 1 == from->key_count, &arena);
        ny_key_append_value(out, physical, cell, c + 1 == to->key_count);
    }
    ny_arena_free(&arena);
}

/* Each cut becomes the least key that a change of its row can have. */
static void recode_cuts(const ny_table *companion, ny_key_splits *splits) {
    const ny_schema *stored = companion->base->schema;
    ny_vector cuts = {.physical = NY_BYTES};
    ny_buffer key = {0};
    for (uint32_t i = 0; i < splits->cuts.count; i++) {
        key.size = 0;
        recode_key(ny_vector_bytes(&splits->cuts, i), stored, companion->schema, stored->key_count, &key);
        ny_key_append_value(&key, NY_I64, ny_value_lowest(NY_I64), false);
        ny_key_append_value(&key, NY_I8, ny_value_lowest(NY_I8), true);
        ny_vector_append_repeated(&cuts, (ny_value){.bytes = ny_buffer_slice(&key)}, 1);
    }
    ny_buffer_free(&key);
    ny_vector_free(&splits->cuts);
    splits->cuts = cuts;
}

ny_code ny_feed_split_keys(ny_tablet *tablet, const ny_table *companion, const ny_scan_spec *spec,
                           uint64_t target_bytes, ny_key_splits *out, ny_status *status) {
    const ny_schema *stored = companion->base->schema;
    ny_buffer start = {0}, stop = {0};
    if (spec->start_key.size) recode_key(spec->start_key, companion->schema, stored, stored->key_count, &start);
    if (spec->stop_key.size) recode_key(spec->stop_key, companion->schema, stored, stored->key_count, &stop);
    /* The changes of the key '' end at no key of the table, and an empty bound would be none. */
    if (spec->stop_key.size && stop.size == 0) ny_put_u8(&stop, 0);
    uint32_t *ids = NY_NEW_ARRAY(uint32_t, spec->column_count + 1), count = 0;
    for (uint32_t i = 0; i < spec->column_count; i++)
        if (ny_schema_find_id(stored, spec->column_ids[i]) >= 0) ids[count++] = spec->column_ids[i];
    ny_code code =
        ny_tablet_split(tablet, ny_buffer_slice(&start), ny_buffer_slice(&stop), target_bytes, ids, count, out, status);
    if (code == NY_OK) recode_cuts(companion, out);
    free(ids);
    ny_buffer_free(&start);
    ny_buffer_free(&stop);
    return code;
}
