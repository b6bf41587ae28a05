/* Whatever Write is sent, it answers once; and what it logged can be replayed, to the same rows. */
#include "write_rig.h"

#define HI " 0000000000000000 0200000000000000 "
/* Short inputs reach deep as (offset, byte) edits of sound rows. */
static const struct {
    const char *name, *rows;
} tables[] = {
    {"notes", "01 07 04 01000000" HI "0d 19 00 01000000 09" HI "02 03 02 01000000 03 01 00 02000000"},
    {"plain", "05 07 00" HI "01000000" HI "02 05 04" HI "0c 01 00" HI},
    {"counted", "01 01 05000000 05 03 05000000 feffffffffffff7f 0a 01 05000000 03 03 05000000 0100000000000000"},
};

static ProtobufCBinaryData read_field(ny_reader *input) {
    size_t size = ny_read_u8(input);
    return ny_field_bytes(ny_read_bytes(input, NY_MIN(size, input->rest.size)));
}

static void damage_schema(write_attempt *attempt, ny_reader *input) {
    Kudu__SchemaPB *schema = attempt->schema;
    size_t at = ny_read_u8(input) % schema->n_columns;
    switch (ny_read_u8(input) % 4) {
    case 0: schema->n_columns = at; break;
    case 1: schema->columns[at] = schema->columns[schema->n_columns - 1]; break;
    case 2: schema->columns[at]->type = (Kudu__DataType)ny_read_u8(input); break;
    default: attempt->schema = NULL, attempt->request.schema = read_field(input);
    }
}

static write_attempt *read_attempt(write_rig *rig, size_t table, ny_reader *input) {
    uint8_t choices = ny_read_u8(input);
    write_attempt *attempt = write_attempt_create(rig, tables[table].name, tables[table].rows,
                                                  "indirect data, long enough for short strings");
    ProtobufCBinaryData *rows = &attempt->operations.rows;
    for (unsigned edits = ny_read_u8(input) % 4; edits > 0; edits--) {
        size_t at = ny_read_u8(input) % rows->len;
        rows->data[at] = ny_read_u8(input);
    }
    if (choices & 128) *rows = read_field(input);
    if (choices & 1) attempt->operations.indirect_data = read_field(input);
    if (choices & 2) damage_schema(attempt, input);
    if (choices & 4) {
        int64_t sequence = choices & 8 ? (int64_t)ny_read_u64(input) : ny_read_u8(input) % 4;
        write_attempt_identify(attempt, "a", sequence, ny_read_u8(input) % 4 - 1);
    }
    if (choices & 16) NY_SET_FIELD(&attempt->request, propagated_timestamp, ny_read_u64(input));
    if (choices & 32) attempt->request.external_consistency_mode = (Kudu__ExternalConsistencyMode)ny_read_u8(input);
    if (choices & 64) attempt->request.row_operations = NULL;
    return attempt;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ny_reader input = {.rest = {data, size}};
    uint8_t choices = ny_read_u8(&input);
    size_t which = choices / 2 % NY_COUNT(tables);
    const char *table = tables[which].name;
    write_rig *rig = write_rig_create(1, 16 * NY_MIB);
    write_attempt *attempts[4];
    size_t count = 0;
    while (count < NY_COUNT(attempts) && input.rest.size > 0 && !input.failed)
        attempts[count++] = write_attempt_start(read_attempt(rig, which, &input));
    for (size_t i = 0; i < count; i++) {
        const Kudu__Tserver__WriteResponsePB *reply = write_attempt_wait(attempts[i])->reply;
        NY_ASSERT(!reply || !reply->error ||
                  reply->error->code != KUDU__TSERVER__TABLET_SERVER_ERROR_PB__CODE__TABLET_FAILED);
        for (size_t j = 1; reply && j < reply->n_per_row_errors; j++)
            NY_ASSERT(reply->per_row_errors[j - 1]->row_index < reply->per_row_errors[j]->row_index);
        write_attempt_free(attempts[i]);
    }
    ny_status status;
    char *rows = ny_strdup(write_rig_rows(rig, table));
    if (choices % 2) assert_ok(write_rig_flush(rig, table, &status));
    write_rig_close(rig);
    write_rig_open(rig);
    NY_ASSERT(strcmp(rows, write_rig_rows(rig, table)) == 0);
    free(rows);
    write_rig_free(rig);
    return 0;
}
