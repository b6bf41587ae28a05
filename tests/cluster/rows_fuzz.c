/* The catalog's rows about a cluster, and the file of masters: any bytes are refused, or are within the limits. */
#include "base/envelope.h"
#include "cluster/master/state.h"

static const ny_id id = {"0123456789abcdef0123456789abcdef"};

static void check_rows(ny_slice value) {
    uint32_t number = 0;
    ny_tracked_tablet *tablet = NY_NEW(ny_tracked_tablet);
    if (ny_tablet_row_decode(value, tablet, &number) && !tablet->is_dropped)
        NY_ASSERT(ny_membership_voter_count(&tablet->membership) > 0 &&
                  (!tablet->founding || tablet->founding->owed < 1U << tablet->founding->founders.count));
    ny_tracked_tablet_free(tablet);
    ny_known_server server = {.id = id};
    if (ny_server_row_decode(value, &server)) NY_ASSERT(strlen(server.peer_address.host) < value.size);
    const ny_schema *schema = NULL;
    if (ny_schema_row_decode(value, &schema)) NY_ASSERT(schema->key_count > 0);
    ny_schema_release(schema);
    if (ny_masters_row_decode(value, &number)) NY_ASSERT(number <= NY_MEMBERS_MAX);
    uint16_t level = 0;
    if (ny_level_row_decode(value, &level)) NY_ASSERT(value.size == 3);
}

static void overlay(uint8_t *bytes, size_t size, ny_slice input) {
    for (size_t i = 0; i < NY_MIN(input.size, size); i++) bytes[i] ^= input.data[i];
}

static void check_over_sound_rows(ny_slice input) {
    const ny_schema *schema = ny_catalog_schema();
    ny_tracked_tablet *tablet = ny_tracked_tablet_create(&id, &id, 1, schema);
    ny_catalog_edit edit = {0};
    ny_edit_tablet(&edit, tablet);
    ny_edit_server(&edit, &(ny_known_server){.id = id, .is_listed = true, .info = {.id = id, .address = {"host", 1}}});
    ny_edit_schema(&edit, &id, 0, schema);
    for (uint32_t row = 0; row < edit.ops.count; row++) {
        ny_slice value = ny_vector_bytes(&edit.values, row);
        uint8_t *copy = ny_memdup(value.data, value.size);
        overlay(copy, value.size, input);
        check_rows((ny_slice){copy, value.size});
        free(copy);
    }
    ny_status status;
    ny_buffer batch = {0};
    NY_ASSERT(ny_edit_finish(&edit, &batch, &status) == NY_OK);
    ny_buffer_free(&batch);
    ny_tracked_tablet_free(tablet);
    ny_schema_release(schema);
}

static void check_over_sound_file(ny_slice input) {
    ny_masters_file file = {.cluster_id = id, .roster = {ny_membership_of_founders(&id, &id, 1), {{.id = id}}}};
    ny_buffer bytes = {0}, again = {0};
    ny_masters_file_encode(&file, &bytes);
    bytes.size -= sizeof(uint64_t);
    overlay(bytes.data, bytes.size, input);
    ny_envelope_end(&bytes);
    ny_status status;
    if (ny_masters_file_decode(ny_buffer_slice(&bytes), &file, &status) == NY_OK) {
        ny_masters_file_encode(&file, &again);
        NY_ASSERT(ny_slice_equal(ny_buffer_slice(&again), ny_buffer_slice(&bytes)));
    }
    ny_buffer_free(&bytes);
    ny_buffer_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_rows((ny_slice){data, size});
    check_over_sound_rows((ny_slice){data, size});
    check_over_sound_file((ny_slice){data, size});
    return 0;
}
