/* Whatever Write is sent, it answers once; and what it logged can be replayed, to the same rows. */
#include "write_rig.h"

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

static write_attempt *read_attempt(write_rig *rig, const char *table, ny_reader *input) {
    uint8_t choices = ny_read_u8(input);
    write_attempt *attempt = write_attempt_create(rig, table, "", "indirect data, long enough for short strings");
    attempt->operations.rows = read_field(input);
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
    static const char *const tables[] = {"notes", "plain", "counted"};
    ny_reader input = {.rest = {data, size}};
    uint8_t choices = ny_read_u8(&input);
    const char *table = tables[choices / 2 % NY_COUNT(tables)];
    write_rig *rig = write_rig_create(1, 16 * NY_MIB);
    write_attempt *attempts[4];
    size_t count = 0;
    while (count < NY_COUNT(attempts) && input.rest.size > 0 && !input.failed)
        attempts[count++] = write_attempt_start(read_attempt(rig, table, &input));
    for (size_t i = 0; i < count; i++) {
        const Kudu__Tserver__WriteResponsePB *reply = write_attempt_wait(attempts[i])->reply;
        NY_ASSERT(!reply || !reply->error || reply->error->code != KUDU__TSERVER__TABLET_SERVER_ERROR_PB__CODE__TABLET_FAILED);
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
