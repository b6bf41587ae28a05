/* The coordinator's messages and rows: any bytes are refused, or give something within the limits that encodes to them.
 */
#include "node/coordinator/message.h"
#include "node/coordinator/record.h"

static const ny_id tablet_id = {"0123456789abcdef0123456789abcdef"};

static void check_message(ny_slice bytes) {
    ny_status status;
    ny_txn_message message;
    if (ny_txn_message_decode(bytes, &message, &status) != NY_OK) return;
    NY_ASSERT(ny_txn_state_name(message.state) && (message.kind != NY_TXN_ORDER || message.step != 0));
    ny_buffer again = {0};
    ny_txn_message_encode(&message, &again);
    NY_ASSERT(ny_slice_equal(ny_buffer_slice(&again), bytes));
    ny_buffer_free(&again);
}

static void check_row(ny_slice value) {
    ny_txn_ids ids;
    if (ny_txn_ids_row_decode(value, &ids)) NY_ASSERT(ids.reserved_end > 0 && ids.reserved_end < INT64_MAX);
    ny_txn_record *record = ny_txn_row_decode(ny_slice_of("0000000000000007"), value);
    if (!record) return;
    NY_ASSERT(record->id == 7 && strlen(record->user) <= NY_TXN_USER_BYTES_MAX && ny_txn_state_name(record->state));
    for (size_t i = 0; i < record->parts.count; i++)
        NY_ASSERT(ny_txn_find_part(record, &record->parts.items[i].id) == &record->parts.items[i]);
    ny_txn_record_free(record);
}

static void check_over(ny_slice sound, ny_slice input, void (*check)(ny_slice)) {
    uint8_t *bytes = ny_memdup(sound.data, sound.size);
    for (size_t i = 0; i < NY_MIN(input.size, sound.size); i++) bytes[i] ^= input.data[i];
    check((ny_slice){bytes, sound.size});
    free(bytes);
}

static void check_over_sound_rows(ny_slice input) {
    char user[] = "ann";
    ny_txn_record record = {.id = 7, .state = NY_TXN_FINALIZE_IN_PROGRESS, .ticket = 1, .timestamp = 9, .user = user};
    ny_txn_add_part(&record, &tablet_id);
    ny_txn_add_part(&record, &(ny_id){NY_CATALOG_TABLET_ID});
    ny_catalog_edit edit = {0};
    ny_edit_transaction(&edit, record.id, &record);
    ny_edit_transaction_ids(&edit, (ny_txn_ids){100, 5});
    for (uint32_t row = 0; row < edit.ops.count; row++)
        check_over(ny_vector_bytes(&edit.values, row), input, check_row);
    ny_status status;
    ny_buffer batch = {0};
    NY_ASSERT(ny_edit_finish(&edit, &batch, &status) == NY_OK);
    ny_buffer_free(&batch);
    free(record.parts.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ny_slice input = {data, size};
    check_message(input);
    check_row(input);
    check_over_sound_rows(input);
    ny_buffer sound = {0};
    ny_txn_message_encode(
        &(ny_txn_message){.kind = NY_TXN_ORDER, .step = NY_TXN_APPLY, .id = 7, .tablet_id = tablet_id, .text = "ann"},
        &sound);
    check_over(ny_buffer_slice(&sound), input, check_message);
    ny_buffer_free(&sound);
    return 0;
}
