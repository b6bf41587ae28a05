#include "rpc/outbox.h"

#include "rpc/allowance.h"
#include "rpc/sealed.h"

enum { CHUNKS_PER_FLUSH = 256 };

typedef struct ny_outbox_chunk {
    struct ny_outbox_chunk *next;
    size_t size, sent;
    uint8_t bytes[];
} chunk;

static chunk *copy_tail(const ny_slice *parts, size_t count, size_t skipped, size_t size) {
    chunk *tail = ny_alloc(sizeof *tail + size);
    *tail = (chunk){0};
    for (size_t i = 0; i < count; i++) {
        size_t start = NY_MIN(skipped, parts[i].size), taken = parts[i].size - start;
        skipped -= start;
        if (taken > 0) memcpy(tail->bytes + tail->size, parts[i].data + start, taken);
        tail->size += taken;
    }
    return tail;
}

static ny_code make_room(ny_outbox *outbox, size_t size, ny_status *status) {
    if (outbox->budget && !ny_allowance_take(outbox->budget, sizeof(chunk) + size, outbox->first != NULL))
        return ny_fail(status, NY_SERVICE_UNAVAILABLE, "no memory is left for replies that are not read");
    outbox->held_bytes += sizeof(chunk) + size;
    return NY_OK;
}

static void append(ny_outbox *outbox, chunk *tail) {
    if (outbox->first) {
        outbox->last->next = tail;
    } else {
        outbox->first = tail;
        outbox->first_since_micros = ny_os_monotonic_micros(outbox->os);
    }
    outbox->last = tail;
}

/* The rest of the frame is sealed straight into its chunk, after the records that the socket has refused. */
static ny_code keep_sealed(ny_outbox *outbox, ny_slice refused, ny_sealed_writer *rest, ny_status *status) {
    size_t capacity = sizeof(chunk) + refused.size + ny_tls_sealed_bytes(rest->left_bytes);
    ny_buffer bytes = {.data = ny_alloc(capacity), .size = offsetof(chunk, bytes), .capacity = capacity};
    ny_put_bytes(&bytes, refused.data, refused.size);
    ny_code code = ny_sealed_write(rest, rest->left_bytes, &bytes, status);
    size_t size = bytes.size - offsetof(chunk, bytes);
    if (code == NY_OK) code = make_room(outbox, size, status);
    if (code != NY_OK) {
        ny_buffer_free(&bytes);
        return code;
    }
    chunk *tail = (chunk *)bytes.data;
    *tail = (chunk){.size = size};
    append(outbox, tail);
    return NY_OK;
}

static ny_code send_sealed(ny_outbox *outbox, ny_socket *socket, ny_sealed_writer *rest, ny_status *status) {
    ny_buffer batch = {0};
    ny_slice refused = {0};
    ny_code code = NY_OK;
    while (code == NY_OK && socket && !outbox->first && rest->left_bytes > 0 && refused.size == 0) {
        size_t sent = 0;
        batch.size = 0;
        code = ny_sealed_write(rest, NY_MIN(rest->left_bytes, NY_SEALED_BATCH_BYTES), &batch, status);
        ny_slice records = ny_buffer_slice(&batch);
        if (code == NY_OK) code = ny_socket_send(socket, &records, 1, &sent, status);
        refused = (ny_slice){records.data + sent, records.size - sent};
    }
    if (code == NY_OK && refused.size + rest->left_bytes > 0) code = keep_sealed(outbox, refused, rest, status);
    ny_buffer_free(&batch);
    return code;
}

ny_code ny_outbox_send(ny_outbox *outbox, ny_socket *socket, const ny_slice *parts, size_t count, ny_status *status) {
    size_t total = 0, sent = 0;
    for (size_t i = 0; i < count; i++) total += parts[i].size;
    if (outbox->cipher)
        return send_sealed(outbox, socket, &(ny_sealed_writer){outbox->cipher, parts, total, 0}, status);
    if (socket && !outbox->first && ny_socket_send(socket, parts, count, &sent, status) != NY_OK) return status->code;
    if (sent == total) return NY_OK;
    if (make_room(outbox, total - sent, status) != NY_OK) return status->code;
    append(outbox, copy_tail(parts, count, sent, total - sent));
    return NY_OK;
}

static void remove_first(ny_outbox *outbox) {
    chunk *first = outbox->first;
    outbox->first = first->next;
    outbox->held_bytes -= sizeof *first + first->size;
    if (outbox->budget) ny_budget_release(outbox->budget, sizeof *first + first->size);
    free(first);
}

ny_code ny_outbox_encrypt(ny_outbox *outbox, ny_tls *cipher, ny_status *status) {
    if (!cipher) return NY_OK;
    ny_outbox plain = *outbox;
    *outbox = (ny_outbox){.os = plain.os, .budget = plain.budget, .cipher = cipher};
    ny_code code = NY_OK;
    for (; plain.first; remove_first(&plain))
        if (code == NY_OK)
            code = ny_outbox_send(outbox, NULL, &(ny_slice){plain.first->bytes, plain.first->size}, 1, status);
    return code;
}

ny_code ny_outbox_flush(ny_outbox *outbox, ny_socket *socket, ny_status *status) {
    ny_slice parts[CHUNKS_PER_FLUSH];
    size_t count = 0, sent = 0;
    for (chunk *next = outbox->first; next && count < NY_COUNT(parts); next = next->next)
        parts[count++] = (ny_slice){next->bytes + next->sent, next->size - next->sent};
    if (count == 0) return NY_OK;
    if (ny_socket_send(socket, parts, count, &sent, status) != NY_OK) return status->code;
    if (sent >= parts[0].size) outbox->first_since_micros = ny_os_monotonic_micros(outbox->os);
    for (size_t i = 0; i < count && outbox->first && sent >= parts[i].size; i++) {
        sent -= parts[i].size;
        remove_first(outbox);
    }
    if (outbox->first) outbox->first->sent += sent;
    return NY_OK;
}

uint64_t ny_outbox_stalled_micros(const ny_outbox *outbox, uint64_t now_micros) {
    return outbox->first ? now_micros - NY_MIN(now_micros, outbox->first_since_micros) : 0;
}

void ny_outbox_clear(ny_outbox *outbox) {
    while (outbox->first) remove_first(outbox);
    outbox->cipher = NULL;
}
