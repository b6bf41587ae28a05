#include "replica/entry.h"

#include "column/retype.h"

enum { FORMAT_VERSION = 1, ALIGNMENT = 8 };

ny_entry_head ny_entry_encode_head(ny_entry_kind kind, uint32_t flags, ny_timestamp timestamp) {
    ny_entry_head head = {{FORMAT_VERSION, 0, (uint8_t)kind}};
    memcpy(head.bytes + 4, &flags, sizeof flags);
    memcpy(head.bytes + 8, &timestamp, sizeof timestamp);
    return head;
}

uint32_t ny_entry_encode_write(const ny_request_id *request, const ny_row_errors *refusals, const ny_batch *batch,
                               ny_buffer *body) {
    if (request) {
        ny_put_bytes(body, &request->client, sizeof request->client);
        ny_put_u64(body, (uint64_t)request->sequence);
        ny_put_u64(body, (uint64_t)request->first_incomplete);
    }
    if (refusals->count > 0) {
        ny_row_errors_encode(refusals, body);
        ny_put_padding(body, ALIGNMENT);
    }
    ny_batch_encode(batch, NULL, batch->row_count, body);
    return (request ? NY_ENTRY_HAS_REQUEST : 0U) | (refusals->count > 0 ? NY_ENTRY_HAS_REFUSALS : 0U);
}

static ny_code decode_write(ny_slice body, ny_entry *entry, ny_status *status) {
    ny_reader reader = {.rest = body};
    if (entry->flags & NY_ENTRY_HAS_REQUEST) {
        entry->request.client = ny_client_key_read(&reader);
        entry->request.sequence = (int64_t)ny_read_u64(&reader);
        entry->request.first_incomplete = (int64_t)ny_read_u64(&reader);
    }
    if (entry->flags & NY_ENTRY_HAS_REFUSALS) {
        ny_row_errors_decode(&reader, &entry->refusals);
        (void)ny_read_bytes(&reader, (body.size - reader.rest.size) % ALIGNMENT); /* 0 or 4 bytes. */
    }
    if (reader.failed || !ny_request_id_is_valid(&entry->request))
        return ny_fail(status, NY_CORRUPTION, "the write's request id or refused rows are malformed");
    return ny_batch_decode(reader.rest, &entry->batch, status);
}

void ny_entry_encode_staging(ny_staging staging, ny_buffer *body) {
    ny_put_u64(body, (uint64_t)staging.id);
    ny_put_u64(body, staging.checked_from);
}

static ny_code decode_stage(ny_slice body, ny_entry *entry, ny_status *status) {
    ny_reader reader = {.rest = body};
    ny_slice write = ny_read_bytes(&reader, body.size - NY_MIN(body.size, NY_ENTRY_STAGING_BYTES));
    entry->staging.id = (int64_t)ny_read_u64(&reader);
    entry->staging.checked_from = ny_read_u64(&reader);
    if (reader.failed || entry->staging.id <= 0)
        return ny_fail(status, NY_CORRUPTION, "the staged write names no transaction");
    return decode_write(write, entry, status);
}

void ny_entry_head_fields(const ny_entry_head *checked, ny_entry_kind *kind, ny_timestamp *timestamp) {
    *kind = (ny_entry_kind)checked->bytes[2];
    memcpy(timestamp, checked->bytes + 8, sizeof *timestamp);
}

ny_code ny_entry_decode_head(const ny_entry_head *head, ny_entry *out, ny_status *status) {
    *out = (ny_entry){0};
    ny_reader reader = {.rest = {head->bytes, sizeof head->bytes}};
    uint16_t version = ny_read_u16(&reader);
    uint16_t kind = ny_read_u16(&reader);
    uint32_t flags = ny_read_u32(&reader);
    ny_timestamp timestamp = ny_read_u64(&reader);
    if (version != FORMAT_VERSION)
        return ny_fail(status, NY_NOT_SUPPORTED, "entry format %u; this build reads %d", version, FORMAT_VERSION);
    if (kind < NY_ENTRY_NOOP || kind > NY_ENTRY_ABORT)
        return ny_fail(status, NY_NOT_SUPPORTED, "entry kind %u is unknown to this build", kind);
    uint32_t known_flags = ny_entry_has_batch((ny_entry_kind)kind) ? NY_ENTRY_HAS_REQUEST | NY_ENTRY_HAS_REFUSALS : 0;
    if (flags & ~known_flags)
        return ny_fail(status, NY_NOT_SUPPORTED, "entry flags %#x are unknown to this build", flags);
    if (timestamp >= NY_TIMESTAMP_MAX) return ny_fail(status, NY_CORRUPTION, "the entry's timestamp is out of range");
    *out = (ny_entry){.kind = (ny_entry_kind)kind, .flags = flags, .timestamp = timestamp};
    return NY_OK;
}

ny_code ny_entry_decode_parts(const ny_entry_head *head, ny_slice body, ny_entry *out, ny_status *status) {
    ny_code code = ny_entry_decode_head(head, out, status);
    if (code != NY_OK) return code;
    ny_reader reader = {.rest = body};
    switch (out->kind) {
    case NY_ENTRY_NOOP: break;
    case NY_ENTRY_WRITE: return decode_write(body, out, status);
    case NY_ENTRY_STAGE: return decode_stage(body, out, status);
    case NY_ENTRY_FENCE:
    case NY_ENTRY_COMMIT:
    case NY_ENTRY_ABORT:
        out->staging.id = (int64_t)ny_read_u64(&reader);
        if (out->kind == NY_ENTRY_COMMIT) out->committed_at = ny_read_u64(&reader);
        reader.failed |= out->staging.id <= 0;
        break;
    case NY_ENTRY_SCHEMA: code = ny_schema_decode(&reader, &out->schema, status); break;
    case NY_ENTRY_FORGET:
    case NY_ENTRY_HORIZON: out->horizon = ny_read_u64(&reader); break;
    case NY_ENTRY_MEMBERSHIP:
        out->membership = NY_NEW(ny_membership);
        ny_membership_decode(&reader, out->membership);
        break;
    }
    if (code == NY_OK && (reader.failed || reader.rest.size != 0))
        return ny_fail(status, NY_CORRUPTION, "the entry's body is malformed");
    return code;
}

ny_code ny_entry_decode(ny_slice payload, ny_entry *out, ny_status *status) {
    *out = (ny_entry){0};
    ny_entry_head head;
    if (payload.size < sizeof head) return ny_fail(status, NY_CORRUPTION, "the entry is shorter than its head");
    memcpy(&head, payload.data, sizeof head);
    return ny_entry_decode_parts(&head, (ny_slice){payload.data + sizeof head, payload.size - sizeof head}, out,
                                 status);
}

void ny_entry_free(ny_entry *entry) {
    free(entry->batch.columns);
    free(entry->refusals.items);
    free(entry->membership);
    ny_schema_release(entry->schema);
    *entry = (ny_entry){0};
}

static ny_code check_batch(const ny_batch *batch, const ny_schema *schema, ny_status *status) {
    if (batch->schema_version != schema->version)
        return ny_fail(status, NY_CORRUPTION, "a write for schema version %u follows version %u", batch->schema_version,
                       schema->version);
    ny_row_errors errors = {0};
    ny_code code = ny_batch_check(batch, schema, &errors, status);
    if (code == NY_OK && errors.count > 0) ny_row_error_describe(errors.items[0], schema, status);
    free(errors.items);
    if (code == NY_OK && errors.count == 0) return NY_OK;
    ny_status_prefix(status, "a write does not fit the schema");
    return status->code = NY_CORRUPTION;
}

/* The key is as before, and every column that stays knows the types that it has had. */
static bool schema_can_follow(const ny_schema *next, const ny_schema *schema) {
    if (next->version <= schema->version || next->key_count != schema->key_count) return false;
    for (uint32_t i = 0; i < next->column_count; i++) {
        int before = ny_schema_find_id(schema, next->columns[i].id);
        if (i < next->key_count && before != (int)i) return false;
        if (before >= 0 && !ny_column_can_become(&schema->columns[before], &next->columns[i])) return false;
    }
    return true;
}

ny_code ny_entry_check(const ny_entry *entry, ny_timestamp previous, const ny_schema *schema, ny_status *status) {
    if (entry->timestamp <= previous) return ny_fail(status, NY_CORRUPTION, "the entry's timestamp does not rise");
    for (size_t i = 0; i < entry->refusals.count; i++) {
        uint32_t row = entry->refusals.items[i].row;
        if (row >= entry->batch.row_count || entry->batch.ops[row] != NY_OP_SKIP)
            return ny_fail(status, NY_CORRUPTION, "row %u is listed as refused, but is not skipped", row);
    }
    if (ny_entry_has_batch(entry->kind)) return check_batch(&entry->batch, schema, status);
    if (entry->committed_at >= entry->timestamp)
        return ny_fail(status, NY_CORRUPTION, "the commit's timestamp is not below its own entry's");
    if (entry->kind == NY_ENTRY_SCHEMA && !schema_can_follow(entry->schema, schema))
        return ny_fail(status, NY_CORRUPTION, "schema version %u cannot follow version %u", entry->schema->version,
                       schema->version);
    if (entry->horizon > entry->timestamp)
        return ny_fail(status, NY_CORRUPTION, "the horizon lies after its own entry");
    return NY_OK;
}
