/* An array is read in pieces. The newest piece still points into it, and the others are copied to a spool. So rows that
 * come as one array of moderate size are copied only once, into the log. */
#include "library/intake.h"

#include <inttypes.h>

#include "client/transaction.h"
#include "column/format.h"
#include "library/arrow/reader.h"
#include "sql/key_text.h"
#include "sql/spool.h"
#include "sql/statement/run.h"

enum { PIECE_ROWS_MAX = 256 << 10, PIECE_BYTES = 16 << 20 };
/* Pieces under half this size are joined, because each batch costs every tablet a log entry. */
enum { JOINED_BYTES = 1 << 20 };

typedef struct {
    int64_t field; /* Its place in the stream. */
    const ny_column *column;
    ny_arrow_reader reader;
} input;

struct ny_intake {
    const ny_schema *schema;
    ny_op op;
    const atomic_bool *interrupted;
    struct ArrowSchema fields;
    struct ArrowArray array;
    NY_ARRAY(input) inputs;
    uint32_t rows_max, rows_wanted; /* Of any piece, and of the next. */
    size_t column_bytes;            /* Of a piece's strings. */

    uint64_t row_count; /* So far. In order, they are in the spool, in `joined` and in `piece`. */
    ny_spool *spool;
    ny_batch joined, piece;
    ny_buffer ops;
};

ny_intake *ny_intake_open(ny_client *client, const ny_schema *schema, ny_op op, const atomic_bool *interrupted) {
    ny_intake *intake = NY_NEW(ny_intake);
    *intake = (ny_intake){.schema = schema, .op = op, .interrupted = interrupted};
    intake->spool = ny_spool_open(NULL, ny_client_temp_directory(client), ny_run_spool_bytes(client));
    return intake;
}

void ny_intake_close(ny_intake *intake) {
    if (!intake) return;
    if (intake->array.release) intake->array.release(&intake->array);
    if (intake->fields.release) intake->fields.release(&intake->fields);
    for (size_t i = 0; i < intake->inputs.count; i++) ny_arrow_reader_free(&intake->inputs.items[i].reader);
    for (uint32_t i = 0; i < intake->joined.column_count; i++) ny_vector_free(&intake->joined.columns[i].values);
    free(intake->inputs.items);
    free(intake->joined.columns);
    free(intake->piece.columns);
    ny_buffer_free(&intake->ops);
    ny_spool_close(intake->spool);
    free(intake);
}

uint64_t ny_intake_row_count(const ny_intake *intake) {
    return intake->row_count;
}

static ny_code match_field(ny_intake *intake, int64_t field, bool *is_given, ny_status *status) {
    const ny_schema *schema = intake->schema;
    const struct ArrowSchema *child = intake->fields.children[field];
    int index = ny_column_name_find(schema->columns, schema->column_count, child->name);
    bool identifies = index >= 0 && ((uint32_t)index < schema->key_count || schema->columns[index].is_sequence);
    if (ny_op_kind_of(intake->op) == NY_DELETES && !identifies) return NY_OK;
    if (index < 0) return ny_fail(status, NY_NOT_FOUND, "there is no column %s", ny_quote_text(child->name).text);
    if (is_given[index])
        return ny_fail(status, NY_INVALID_ARGUMENT, "two fields are for column %s", ny_quote_text(child->name).text);
    is_given[index] = true;
    input next = {field, &schema->columns[index], .reader.type = schema->columns[index].type};
    if (ny_arrow_field_parse(child, &next.reader.field, status) != NY_OK) return status->code;
    NY_PUSH(intake->inputs, next);
    return NY_OK;
}

static ny_code check_omitted(const ny_intake *intake, uint32_t index, ny_status *status) {
    const ny_column *column = &intake->schema->columns[index];
    bool is_key = index < intake->schema->key_count;
    if (ny_op_kind_of(intake->op) == NY_UPSERTS && column->auto_incrementing)
        return ny_fail(status, NY_NOT_SUPPORTED, "an upsert needs a unique primary key; insert or update instead");
    if (ny_op_may_insert(intake->op)
            ? column->auto_incrementing || (!is_key && (column->nullable || column->has_write_default))
            : !is_key)
        return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "no field is for column %s, which %s", ny_quote_text(column->name).text,
                   is_key ? "is in the primary key" : "is NOT NULL and has no default");
}

static ny_code match_fields(ny_intake *intake, ny_status *status) {
    bool *is_given = NY_NEW_ARRAY(bool, intake->schema->column_count);
    ny_code code = ny_arrow_check_struct(&intake->fields, status);
    for (int64_t i = 0; code == NY_OK && i < intake->fields.n_children; i++)
        code = match_field(intake, i, is_given, status);
    for (uint32_t i = 0; code == NY_OK && i < intake->schema->column_count; i++)
        if (!is_given[i]) code = check_omitted(intake, i, status);
    free(is_given);
    return code;
}

static ny_batch empty_batch(const ny_intake *intake) {
    ny_batch batch = {.schema_version = intake->schema->version,
                      .column_count = (uint32_t)intake->inputs.count,
                      .columns = NY_NEW_ARRAY(ny_batch_column, intake->inputs.count)};
    for (uint32_t i = 0; i < batch.column_count; i++) {
        const ny_column *column = intake->inputs.items[i].column;
        batch.columns[i] = (ny_batch_column){.id = column->id, .values.physical = ny_type_physical(column->type)};
    }
    return batch;
}

static void plan_pieces(ny_intake *intake) {
    intake->joined = empty_batch(intake);
    intake->piece = empty_batch(intake);
    size_t row_bytes = 1, string_count = 0;
    for (size_t i = 0; i < intake->inputs.count; i++) {
        const ny_arrow_reader *reader = &intake->inputs.items[i].reader;
        size_t width = ny_physical_width(ny_type_physical(reader->type));
        row_bytes += width ? width : sizeof(ny_int128);
        string_count += ny_type_physical(reader->field.type) == NY_BYTES;
    }
    intake->rows_wanted = intake->rows_max = (uint32_t)NY_MIN(PIECE_BYTES / row_bytes, PIECE_ROWS_MAX);
    intake->column_bytes = PIECE_BYTES / NY_MAX(string_count, 1);
}

static const ny_batch *with_ops(ny_intake *intake, ny_batch *batch) {
    size_t missing = batch->row_count - NY_MIN(intake->ops.size, batch->row_count);
    memset(ny_buffer_extend(&intake->ops, missing), (int)intake->op, missing);
    batch->ops = intake->ops.data;
    return batch;
}

static size_t batch_bytes(const ny_batch *batch) {
    size_t bytes = 0;
    for (uint32_t i = 0; i < batch->column_count; i++) bytes += ny_vector_size_bytes(&batch->columns[i].values);
    return bytes;
}

static ny_code spool(ny_intake *intake, ny_batch *batch, ny_status *status) {
    ny_code code = ny_spool_append(intake->spool, with_ops(intake, batch), NULL, batch->row_count, status);
    for (uint32_t i = 0; i < batch->column_count; i++) ny_vector_clear(&batch->columns[i].values);
    batch->row_count = 0;
    return code;
}

/* Copies the piece, so that its array and its readers' memory are free again. */
static ny_code set_piece_aside(ny_intake *intake, ny_status *status) {
    ny_batch *piece = &intake->piece, *joined = &intake->joined;
    if (piece->row_count == 0) return NY_OK;
    if (batch_bytes(piece) >= JOINED_BYTES / 2)
        return spool(intake, joined, status) == NY_OK ? spool(intake, piece, status) : status->code;
    for (uint32_t i = 0; i < piece->column_count; i++)
        ny_vector_append_range(&joined->columns[i].values, &piece->columns[i].values, 0, piece->row_count);
    joined->row_count += piece->row_count;
    piece->row_count = 0;
    return batch_bytes(joined) >= JOINED_BYTES ? spool(intake, joined, status) : NY_OK;
}

static ny_code code_of_fault(ny_row_fault fault) {
    switch (fault) {
    case NY_ROW_CELL_TOO_LARGE:
    case NY_ROW_KEY_TOO_LARGE:
    case NY_ROW_TOO_LARGE:
    case NY_ROW_VALUE_OUT_OF_RANGE: return NY_BAD_VALUE;
    case NY_ROW_NOTHING_UPDATED: return NY_INVALID_ARGUMENT;
    default: return NY_PUBLIC_CODE(NYALA_CONSTRAINT);
    }
}

ny_code ny_intake_explain(ny_intake *intake, uint64_t row, ny_row_error error, ny_status *status) {
    uint64_t piece_start = intake->row_count - intake->piece.row_count;
    ny_batch batch = intake->piece;
    error.row = (uint32_t)(row - piece_start);
    if (row < piece_start &&
        ny_spool_read(intake->spool, ny_spool_locate(intake->spool, row, &error.row), &batch, status) != NY_OK)
        batch.column_count = 0; /* The key only serves the message. */
    ny_buffer key = {0};
    ny_batch_put_key(&key, &batch, intake->schema, error.row);
    ny_row_error_describe(error, intake->schema, status);
    ny_status_prefix(status, "row %" PRIu64 "%s%s", row + 1, key.size ? ", with " : "", ny_buffer_text(&key));
    ny_buffer_free(&key);
    return ny_status_recode(status, code_of_fault(error.fault));
}

static ny_code check_piece(ny_intake *intake, ny_status *status) {
    ny_row_errors errors = {0};
    ny_code code = ny_batch_check(with_ops(intake, &intake->piece), intake->schema, &errors, status);
    if (code == NY_OK && errors.count)
        code = ny_intake_explain(intake, intake->row_count - intake->piece.row_count + errors.items[0].row,
                                 errors.items[0], status);
    free(errors.items);
    return code;
}

/* Long strings cut a piece short. The next then asks for little more, so that few cells are read twice. */
static ny_code read_piece(ny_intake *intake, int64_t first, ny_status *status) {
    const struct ArrowArray *array = &intake->array;
    uint32_t asked = (uint32_t)NY_MIN(array->length - first, intake->rows_wanted), count = asked;
    for (size_t i = 0; i < intake->inputs.count; i++) {
        input *each = &intake->inputs.items[i];
        if (ny_arrow_read(&each->reader, array->children[each->field], (size_t)(array->offset + first), count,
                          intake->column_bytes, status) != NY_OK) {
            ny_status_prefix(status, "row %" PRIu64 ", value for %s", intake->row_count + each->reader.cells.count + 1,
                             ny_quote_text(each->column->name).text);
            return status->code;
        }
        count = each->reader.cells.count;
    }
    for (size_t i = 0; i < intake->inputs.count; i++)
        intake->piece.columns[i].values = ny_vector_view(&intake->inputs.items[i].reader.cells, 0, count);
    intake->piece.row_count = count;
    intake->row_count += count;
    intake->rows_wanted = NY_MIN(2 * (count < asked ? count : intake->rows_wanted), intake->rows_max);
    return check_piece(intake, status);
}

static ny_code read_array(ny_intake *intake, ny_status *status) {
    const struct ArrowArray *array = &intake->array;
    ny_code code = ny_arrow_check_rows(array, intake->fields.n_children, status);
    for (size_t i = 0; code == NY_OK && i < intake->inputs.count && array->length; i++)
        code =
            ny_arrow_check_child(array, intake->inputs.items[i].field, &intake->inputs.items[i].reader.field, status);
    for (int64_t first = 0; code == NY_OK && first < array->length; first += intake->piece.row_count) {
        if (atomic_load(intake->interrupted)) return ny_fail(status, NY_ABORTED, "interrupted");
        code = set_piece_aside(intake, status);
        if (code == NY_OK) code = read_piece(intake, first, status);
    }
    return code;
}

/* One of the library's own streams can say more than a number. */
static ny_code explain_stream(struct ArrowArrayStream *rows, int number, ny_status *status) {
    const char *message = rows->get_last_error ? rows->get_last_error(rows) : NULL;
    nyala_code own = nyala_stream_error(rows, NULL);
    ny_code code = NY_PUBLIC_CODE(own == NYALA_OK || own == NYALA_INVALID ? NYALA_FAILED : own);
    return ny_fail(status, code, "the stream of rows failed: %s", message ? message : strerror(number));
}

static ny_code read_arrays(ny_intake *intake, struct ArrowArrayStream *rows, ny_status *status) {
    for (;;) {
        struct ArrowArray next = {0};
        int number = rows->get_next(rows, &next);
        if (number != 0) return explain_stream(rows, number, status);
        if (!next.release) return NY_OK;
        ny_code code = set_piece_aside(intake, status);
        if (intake->array.release) intake->array.release(&intake->array);
        intake->array = next;
        if (code == NY_OK && atomic_load(intake->interrupted)) code = ny_fail(status, NY_ABORTED, "interrupted");
        if (code == NY_OK) code = read_array(intake, status);
        if (code != NY_OK) return code;
    }
}

ny_code ny_intake_read(ny_intake *intake, struct ArrowArrayStream *rows, ny_status *status) {
    if (!rows || !rows->release || !rows->get_schema || !rows->get_next)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the stream of rows is missing or released");
    struct ArrowSchema fields = {0};
    int number = rows->get_schema(rows, &fields);
    if (number != 0) return explain_stream(rows, number, status);
    intake->fields = fields;
    ny_code code = match_fields(intake, status);
    if (code != NY_OK) return code;
    plan_pieces(intake);
    code = read_arrays(intake, rows, status);
    if (code != NY_OK || intake->joined.row_count == 0) return code;
    return set_piece_aside(intake, status) == NY_OK ? spool(intake, &intake->joined, status) : status->code;
}

bool ny_intake_is_one_write(ny_intake *intake, const ny_client *client, const ny_table *table) {
    if (intake->piece.row_count == 0)
        return ny_intake_row_count(intake) == 0 || ny_spool_is_one_write(intake->spool, client, table);
    return ny_spool_row_count(intake->spool) == 0 &&
           ny_client_takes_as_one_write(client, table, with_ops(intake, &intake->piece));
}

ny_code ny_intake_send(ny_intake *intake, ny_writer *writer, ny_status *status) {
    ny_code code = ny_spool_send(intake->spool, writer, intake->interrupted, status);
    return code == NY_OK ? ny_writer_send(writer, with_ops(intake, &intake->piece), status) : code;
}
