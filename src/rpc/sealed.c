#include "rpc/sealed.h"

ny_code ny_sealed_read(const ny_sealed_reader *reader, ny_slice sealed, ny_status *status) {
    for (;;) {
        ny_inbox_window window = ny_inbox_next_window(reader->inbox, reader->scratch);
        size_t opened = 0;
        ny_status failure;
        if (reader->mutex) ny_mutex_lock(reader->mutex);
        ny_code code = ny_tls_open(reader->tls, &sealed, window.data, window.size, &opened, &failure);
        if (reader->mutex) ny_mutex_unlock(reader->mutex);
        if (opened > 0 && reader->take(reader->context, (ny_slice){window.data, opened}, status) != NY_OK)
            return status->code;
        if (code != NY_OK) *status = failure;
        if (code != NY_OK || opened < window.size) return code;
    }
}

/* Something is left. */
static ny_slice peek(ny_sealed_writer *self) {
    for (; self->offset == self->parts->size; self->offset = 0) self->parts++;
    return (ny_slice){self->parts->data + self->offset, self->parts->size - self->offset};
}

static ny_slice take(ny_sealed_writer *self, size_t size_max) {
    ny_slice piece = peek(self);
    piece.size = NY_MIN(piece.size, size_max);
    self->offset += piece.size;
    self->left_bytes -= piece.size;
    return piece;
}

static ny_slice gather(ny_sealed_writer *self, uint8_t *record, size_t size) {
    for (size_t filled = 0; filled < size;) {
        ny_slice piece = take(self, size - filled);
        memcpy(record + filled, piece.data, piece.size);
        filled += piece.size;
    }
    return (ny_slice){record, size};
}

ny_code ny_sealed_write(ny_sealed_writer *self, size_t plain_bytes, ny_buffer *out, ny_status *status) {
    uint8_t record[NY_TLS_RECORD_BYTES];
    (void)ny_buffer_reserve(out, ny_tls_sealed_bytes(plain_bytes));
    while (plain_bytes > 0) {
        size_t ready = peek(self).size;
        size_t direct = ready >= plain_bytes ? plain_bytes : ready - ready % sizeof record;
        ny_slice plain = direct > 0 ? take(self, direct) : gather(self, record, NY_MIN(plain_bytes, sizeof record));
        if (ny_tls_seal(self->tls, plain, out, status) != NY_OK) return status->code;
        plain_bytes -= plain.size;
    }
    return NY_OK;
}
