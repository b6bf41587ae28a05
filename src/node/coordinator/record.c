#include "node/coordinator/record.h"

#include <inttypes.h>
#include <stdio.h>

#include "peer/packet.h"

enum { ROW_FORMAT = 1, KEY_CHARS = 16 };
#define COUNTER_MAX (INT64_MAX / 2) /* So that ids and tickets can be counted on from whatever was stored. */

ny_txn_part *ny_txn_find_part(const ny_txn_record *record, const ny_id *tablet_id) {
    if (record->parts.count == 0) return NULL;
    return bsearch(tablet_id, record->parts.items, record->parts.count, sizeof(ny_txn_part), ny_id_order);
}

void ny_txn_add_part(ny_txn_record *record, const ny_id *tablet_id) {
    NY_RESERVE(record->parts, record->parts.count + 1);
    ny_txn_part *at = record->parts.items + record->parts.count++;
    for (; at > record->parts.items && ny_id_order(at - 1, tablet_id) > 0; at--) *at = at[-1];
    *at = (ny_txn_part){.id = *tablet_id};
}

void ny_txn_record_free(ny_txn_record *record) {
    if (!record) return;
    free(record->user);
    free(record->reason);
    free(record->parts.items);
    free(record);
}

static void encode(const ny_txn_record *record, ny_buffer *out) {
    ny_put_u8(out, ROW_FORMAT);
    ny_put_u64(out, (uint64_t)record->id);
    ny_put_u8(out, (uint8_t)record->state);
    ny_put_u8(out, (uint8_t)record->cause);
    ny_put_u32(out, record->keepalive_ms);
    ny_put_u64(out, record->ticket);
    ny_put_u64(out, record->timestamp);
    ny_put_sized(out, ny_slice_of(record->user));
    ny_put_sized(out, ny_slice_of(record->reason ? record->reason : ""));
    ny_put_u32(out, (uint32_t)record->parts.count);
    for (size_t i = 0; i < record->parts.count; i++) ny_put_id(out, &record->parts.items[i].id);
}

typedef struct {
    char text[KEY_CHARS + 1];
} row_key;

static row_key key_of(int64_t id) {
    row_key key;
    (void)snprintf(key.text, sizeof key.text, "%016" PRIx64, (uint64_t)id);
    return key;
}

void ny_edit_transaction(ny_catalog_edit *edit, int64_t id, const ny_txn_record *record) {
    ny_buffer bytes = {0};
    if (record) encode(record, &bytes);
    ny_slice value = ny_buffer_slice(&bytes);
    ny_edit_row(edit, NY_ROW_TRANSACTION, key_of(id).text, record ? &value : NULL);
    ny_buffer_free(&bytes);
}

void ny_edit_transaction_ids(ny_catalog_edit *edit, ny_txn_ids ids) {
    ny_buffer bytes = {0};
    ny_put_u8(&bytes, ROW_FORMAT);
    ny_put_u64(&bytes, (uint64_t)ids.reserved_end);
    ny_put_u64(&bytes, (uint64_t)ids.forgotten_through);
    ny_slice value = ny_buffer_slice(&bytes);
    ny_edit_row(edit, NY_ROW_TRANSACTION_IDS, "", &value);
    ny_buffer_free(&bytes);
}

static char *read_text(ny_reader *reader) {
    ny_slice text = ny_read_sized(reader);
    if (text.size > NY_TXN_USER_BYTES_MAX) reader->failed = true;
    return reader->failed || text.size == 0 ? ny_strdup("")
                                            : ny_format("%.*s", (int)text.size, (const char *)text.data);
}

static void read_parts(ny_reader *reader, ny_txn_record *record) {
    uint32_t count = ny_read_count(reader, NY_ID_BYTES);
    if (count > NY_TXN_TABLETS_MAX) reader->failed = true;
    for (uint32_t i = 0; i < count && !reader->failed; i++) {
        ny_txn_part part = {.id = ny_read_id(reader)};
        if (i > 0 && ny_id_order(&record->parts.items[i - 1], &part) >= 0) reader->failed = true;
        NY_PUSH(record->parts, part);
    }
}

static bool is_coherent(const ny_txn_record *record) {
    bool is_applying = record->state == NY_TXN_FINALIZE_IN_PROGRESS && record->parts.count > 0;
    return record->id > 0 && record->state != NY_TXN_UNKNOWN && record->ticket <= COUNTER_MAX &&
           record->timestamp < NY_TIMESTAMP_MAX && (!is_applying || record->timestamp != 0) &&
           (record->state != NY_TXN_OPEN || record->ticket == 0) &&
           (record->state != NY_TXN_COMMIT_IN_PROGRESS || record->ticket != 0);
}

ny_txn_record *ny_txn_row_decode(ny_slice key, ny_slice value) {
    ny_reader reader = {.rest = value};
    if (ny_read_u8(&reader) != ROW_FORMAT) return NULL;
    ny_txn_record *record = NY_NEW(ny_txn_record);
    record->id = (int64_t)ny_read_u64(&reader);
    record->state = ny_read_at_most(&reader, NY_TXN_FINALIZE_IN_PROGRESS);
    record->cause = ny_read_at_most(&reader, NY_TXN_FAILED);
    record->keepalive_ms = ny_read_u32(&reader);
    record->ticket = ny_read_u64(&reader);
    record->timestamp = ny_read_u64(&reader);
    record->user = read_text(&reader);
    record->reason = read_text(&reader);
    read_parts(&reader, record);
    if (!reader.failed && reader.rest.size == 0 && is_coherent(record) &&
        ny_slice_equal(key, ny_slice_of(key_of(record->id).text)))
        return record;
    ny_txn_record_free(record);
    return NULL;
}

bool ny_txn_ids_row_decode(ny_slice value, ny_txn_ids *out) {
    ny_reader reader = {.rest = value};
    if (ny_read_u8(&reader) != ROW_FORMAT) return false;
    out->reserved_end = (int64_t)ny_read_u64(&reader);
    out->forgotten_through = (int64_t)ny_read_u64(&reader);
    return !reader.failed && reader.rest.size == 0 && out->reserved_end <= COUNTER_MAX && out->forgotten_through >= 0 &&
           out->forgotten_through < out->reserved_end;
}
