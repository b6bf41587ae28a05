/* Any payload is refused, or decodes to an entry that a tablet can apply. The log holds the checksums, so none is in
 * the way. */
#include "os/simulated.h"
#include "replica/entry.h"
#include "tablet/transactions.h"

static const ny_schema *base_schema(void) {
    static const ny_column columns[] = {
        {.id = 0, .name = "id", .type = {.kind = NY_INT8}},
        {.id = 1, .name = "text", .type = {.kind = NY_STRING}, .nullable = true},
        {.id = 2, .name = "sequence", .type = {.kind = NY_INT16}, .nullable = true, .is_sequence = true},
    };
    ny_status status;
    const ny_schema *schema = NULL;
    NY_ASSERT(ny_schema_create(&(ny_schema){0, 1, NY_COUNT(columns), columns}, &schema, &status) == NY_OK);
    return schema;
}

/* Twice, so that the second meets the rows of the first, and then for good. */
static void stage_and_commit(ny_tablet *tablet, const ny_entry *entry, ny_row_errors *errors) {
    ny_status status;
    ny_write_counts counts = {0};
    ny_staging_verdict verdict;
    bool has_conflict;
    int64_t id = entry->staging.id;
    for (uint64_t index = 2; index <= 3; index++)
        NY_ASSERT(ny_tablet_apply_staged(tablet, (ny_log_position){index, 1, index}, entry->staging, &entry->batch,
                                         errors, &counts, &verdict, &status) == NY_OK &&
                  verdict == NY_VERDICT_OK);
    NY_ASSERT(ny_tablet_find_conflict(tablet, id, &has_conflict, &status) == NY_OK && !has_conflict);
    NY_ASSERT(ny_tablet_apply_fence(tablet, (ny_log_position){4, 1, 4}, id) == NY_VERDICT_OK);
    NY_ASSERT(ny_tablet_apply_commit(tablet, (ny_log_position){5, 1, 6}, id, 5, &status) == NY_OK);
    NY_ASSERT(ny_tablet_get_stats(tablet).live_rows == counts.inserted - counts.deleted);
}

static void apply(const ny_entry *entry, const ny_schema *schema) {
    ny_status status;
    ny_budget budget = {.name = "rows", .limit_bytes = NY_MIB};
    ny_tablet_env env = {ny_sim_create(1), ny_cache_create(NY_MIB), &budget, NY_MIB, false};
    ny_tablet *tablet = NULL;
    NY_ASSERT(ny_tablet_create(&env, "/t", schema, (ny_log_position){1, 1, 0}, (ny_slice){0}, &tablet, &status) ==
              NY_OK);
    ny_log_position position = {2, 1, entry->timestamp};
    ny_row_errors errors = {0};
    ny_write_counts counts = {0};
    if (entry->kind == NY_ENTRY_SCHEMA) ny_tablet_apply_schema(tablet, position, entry->schema);
    else if (entry->kind == NY_ENTRY_STAGE) stage_and_commit(tablet, entry, &errors);
    else NY_ASSERT(ny_tablet_apply_batch(tablet, position, &entry->batch, &errors, &counts, &status) == NY_OK);
    free(errors.items);
    ny_tablet_close(tablet);
    ny_cache_free(env.cache);
    ny_sim_free(env.os);
}

static void try_payload(ny_slice payload, const ny_schema *schema) {
    ny_status status;
    ny_entry entry;
    if (ny_entry_decode(payload, &entry, &status) == NY_OK && ny_entry_check(&entry, 0, schema, &status) == NY_OK &&
        (ny_entry_has_batch(entry.kind) || entry.kind == NY_ENTRY_SCHEMA))
        apply(&entry, schema);
    ny_entry_free(&entry);
}

static void put_sound_entry(ny_entry_kind kind, const ny_schema *schema, ny_buffer *out) {
    ny_entry_head head =
        ny_entry_encode_head(kind, ny_entry_has_batch(kind) ? NY_ENTRY_HAS_REQUEST | NY_ENTRY_HAS_REFUSALS : 0, 1);
    ny_put_bytes(out, head.bytes, sizeof head.bytes);
    if (kind == NY_ENTRY_SCHEMA) {
        ny_schema_encode(schema, out);
        return;
    }
    if (kind == NY_ENTRY_COMMIT) {
        ny_put_u64(out, 1);
        ny_put_u64(out, 0);
        return;
    }
    static const uint8_t ops[] = {NY_OP_INSERT, NY_OP_UPSERT, NY_OP_DELETE, NY_OP_SKIP};
    ny_batch_column columns[] = {
        {0, NULL, {.physical = NY_I8}}, {1, &(uint64_t){3}, {.physical = NY_BYTES}}, {2, NULL, {.physical = NY_I16}}};
    for (size_t row = 0; row < NY_COUNT(ops); row++) {
        ny_vector_append_value(&columns[0].values, (ny_value){.integer = 1});
        ny_vector_append_value(&columns[1].values, (ny_value){.is_null = row == 1, .bytes = ny_slice_of("text")});
        ny_vector_append_value(&columns[2].values, (ny_value){.integer = row});
    }
    ny_row_errors refusals = {&(ny_row_error){3, NY_ROW_KEY_MISSING, 0}, 1, 1};
    (void)ny_entry_encode_write(&(ny_request_id){.sequence = 1}, &refusals,
                                &(ny_batch){0, NY_COUNT(ops), ops, NY_COUNT(columns), columns, {0}}, out);
    if (kind == NY_ENTRY_STAGE) ny_entry_encode_staging((ny_staging){1, 1}, out);
    for (size_t i = 0; i < NY_COUNT(columns); i++) ny_vector_free(&columns[i].values);
}

/* The input is tried as it is, and as (offset, byte) edits of sound entries, which reach deep at once. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const ny_schema *schema = base_schema();
    uint8_t *aligned = ny_memdup(data, size);
    try_payload((ny_slice){aligned, size}, schema);
    free(aligned);
    static const ny_entry_kind kinds[] = {NY_ENTRY_WRITE, NY_ENTRY_SCHEMA, NY_ENTRY_STAGE, NY_ENTRY_COMMIT};
    for (size_t k = 0; k < NY_COUNT(kinds); k++) {
        ny_buffer edited = {0};
        put_sound_entry(kinds[k], schema, &edited);
        for (size_t i = 0; i + 1 < size; i += 2) edited.data[data[i] % edited.size] = data[i + 1];
        aligned = ny_memdup(edited.data, edited.size);
        try_payload((ny_slice){aligned, edited.size}, schema);
        free(aligned);
        ny_buffer_free(&edited);
    }
    ny_schema_release(schema);
    return 0;
}
