/* COPY TO STDOUT: a query's rows, each recast from a DataRow into a record. */
#include <inttypes.h>
#include <stdio.h>

#include "pgwire/state.h"

void ny_pg_put_copy_response(ny_buffer *out, char type, const ny_pg_copy_format *format, uint32_t column_count) {
    bool is_binary = format->kind == NY_PG_COPY_BINARY;
    size_t start = ny_pg_begin(out, type);
    ny_put_u8(out, is_binary);
    ny_pg_put_u16(out, (uint16_t)column_count);
    for (uint32_t i = 0; i < column_count; i++) ny_pg_put_u16(out, is_binary);
    ny_pg_end(out, start);
}

/* Drivers take each message for one row, so the binary format's signature goes with the first. */
static void put_record(ny_pg_conversation *self, ny_pg_portal *portal, ny_slice row) {
    const ny_pg_copy_format *format = portal->copy_format;
    size_t start = ny_pg_begin(&self->output, NY_PG_COPY_DATA);
    if (format->kind == NY_PG_COPY_BINARY && portal->fetched_count++ == 0)
        ny_put_bytes(&self->output, ny_pg_copy_signature().data, ny_pg_copy_signature().size);
    ny_pg_copy_put_record(&self->output, format, row);
    ny_pg_end(&self->output, start);
}

void ny_pg_copy_recast_row(ny_pg_conversation *self, ny_pg_portal *portal, size_t row_start) {
    size_t body_start = row_start + 1 + sizeof(uint32_t);
    ny_buffer *row = &self->scratch.element;
    row->size = 0;
    ny_put_bytes(row, self->output.data + body_start, self->output.size - body_start);
    self->output.size = row_start;
    put_record(self, portal, ny_buffer_slice(row));
}

static void put_header(ny_pg_conversation *self, ny_pg_portal *portal) {
    ny_buffer row = {0};
    ny_pg_put_u16(&row, (uint16_t)portal->columns.count);
    for (uint32_t i = 0; i < portal->columns.count; i++) {
        size_t start = ny_pg_begin_cell(&row);
        ny_put_text(&row, portal->columns.items[i].name);
        ny_pg_end_cell(&row, start);
    }
    put_record(self, portal, ny_buffer_slice(&row));
    ny_buffer_free(&row);
}

bool ny_pg_copy_out(ny_pg_conversation *self, ny_pg_portal *portal, ny_pg_error *error) {
    static const uint8_t all_binary[] = {0, 1}, end_mark[] = {0xff, 0xff};
    const ny_pg_copy_format *format = portal->copy_format = &portal->statement->command.copy.format;
    ny_slice formats = {all_binary, format->kind == NY_PG_COPY_BINARY ? sizeof all_binary : 0};
    uint64_t count = 0;
    portal->has_rows = false; /* For Execute and Describe. */
    ny_pg_put_copy_response(&self->output, NY_PG_COPY_OUT, format, portal->columns.count);
    if (format->has_header) put_header(self, portal);
    if (!ny_pg_portal_send(self, portal, &formats, UINT64_MAX, &count, error)) return false;
    if (formats.size) put_record(self, portal, (ny_slice){end_mark, sizeof end_mark});
    ny_pg_put_empty(&self->output, NY_PG_COPY_DONE);
    (void)snprintf(portal->tag, sizeof portal->tag, "COPY %" PRIu64, count);
    return true;
}
