/* Any bytes under a valid checksum either fail to decode, or give a manifest that the policy can use and that
 * survives a round trip. As a copy's manifest they cannot make other bytes pass for a file. */
#include "base/envelope.h"
#include "os/simulated.h"
#include "tablet/policy.h"
#include "tablet/state.h"
#include "tablet/transfer.h"

/* Mutation alone rarely finds a schema and the sections' framing, so some inputs supply only files, and rowsets,
 * markers or transactions. */
static void put_frame(ny_buffer *file, uint32_t section, ny_slice input) {
    const ny_schema *schema;
    ny_status status;
    const ny_column columns[] = {{.id = 0, .name = "k", .type.kind = NY_INT32},
                                 {.id = 1, .name = "v", .type.kind = NY_STRING}};
    NY_ASSERT(ny_schema_create(&(ny_schema){0, 1, 2, columns}, &schema, &status) == NY_OK);
    ny_manifest *empty = ny_manifest_create(schema, (ny_log_position){0}, (ny_slice){0});
    empty->next_file_number = UINT64_MAX;
    empty->next_rowset_id = INT32_MAX;
    ny_manifest_encode(empty, file);
    file->size -= sizeof(uint64_t);
    size_t files_size = NY_MIN(input.size, 4 + (size_t)57 * (input.size ? input.data[0] : 0));
    ny_put_u32(file, 4);
    ny_put_sized(file, (ny_slice){input.data, files_size});
    ny_put_u32(file, section);
    ny_put_sized(file, (ny_slice){input.data + files_size, input.size - files_size});
    ny_manifest_release(empty);
    ny_schema_release(schema);
}

static void receive(const ny_tablet_env *env, ny_slice manifest) {
    ny_status status;
    ny_tablet_sink *sink;
    atomic_bool is_cancelled = false;
    if (ny_tablet_sink_open(env, "/copy", manifest, &is_cancelled, &sink, &status) != NY_OK) return;
    size_t count;
    const ny_file_range *missing = ny_tablet_sink_missing(sink, &count);
    if (count == 0) {
        NY_ASSERT(ny_tablet_sink_finish(sink, (ny_slice){0}, &status) == NY_OK);
    } else {
        ny_slice bytes = {manifest.data, NY_MIN(manifest.size, missing->size_bytes)};
        ny_code code = ny_tablet_sink_write(sink, bytes, &status);
        NY_ASSERT(bytes.size > 0 && (code == NY_OK) == (bytes.size < missing->size_bytes));
    }
    ny_tablet_sink_close(sink);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) return 0;
    ny_buffer file = {0};
    if (data[0] % 4) {
        put_frame(&file, 4U + data[0] % 4, (ny_slice){data + 1, size - 1});
    } else {
        ny_envelope_begin(&file, "NYTM", 1);
        ny_put_bytes(&file, data + 1, size - 1);
    }
    ny_envelope_end(&file);
    ny_budget budget = {.name = "fuzz", .limit_bytes = SIZE_MAX};
    ny_tablet_env env = {
        .os = ny_sim_create(1), .cache = ny_cache_create(NY_MIB), .budget = &budget, .rowset_bytes = NY_MIB};
    ny_tablet_home *home = ny_home_create(&env, "/t");
    ny_manifest *manifest, *again;
    ny_status status;
    if (ny_manifest_decode(home, ny_buffer_slice(&file), &manifest, &status) == NY_OK) {
        NY_ASSERT(ny_policy_choose(manifest, 0, NY_MIB, true).count <= NY_MERGE_INPUTS_MAX);
        ny_tablet_close(ny_tablet_start(home, manifest));
        receive(&env, ny_buffer_slice(&file));
        file.size = 0;
        ny_manifest_encode(manifest, &file);
        NY_ASSERT(ny_manifest_decode(home, ny_buffer_slice(&file), &again, &status) == NY_OK);
        NY_ASSERT(again->rowsets.count == manifest->rowsets.count);
        NY_ASSERT(again->marker_runs.count == manifest->marker_runs.count);
        NY_ASSERT(again->staged.count == manifest->staged.count && again->ended.count == manifest->ended.count);
        ny_manifest_release(again);
        ny_manifest_release(manifest);
    }
    ny_home_release(home);
    ny_cache_free(env.cache);
    ny_sim_free(env.os);
    ny_buffer_free(&file);
    return 0;
}
