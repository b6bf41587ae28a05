#include "rpc/outbox.h"

#include "rpc/allowance.h"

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

ny_code ny_outbox_send(ny_outbox *outbox, ny_socket *socket, const ny_slice *parts, size_t count, ny_status *status) {
    size_t total = 0, sent = 0;
    for (size_t i = 0; i < count; i++) total += parts[i].size;
    if (socket && !outbox->first && ny_socket_send(socket, parts, count, &sent, status) != NY_OK) return status->code;
    if (sent == total) return NY_OK;

    size_t held_bytes = sizeof(chunk) + total - sent;
    if (outbox->budget && !ny_allowance_take(outbox->budget, held_bytes, outbox->first != NULL))
        return ny_fail(status, NY_SERVICE_UNAVAILABLE, "no memory is left for replies that are not read");
    outbox->held_bytes += held_bytes;
    chunk *tail = copy_tail(parts, count, sent, total - sent);
    if (outbox->first) {
        outbox->last->next = tail;
    } else {
        outbox->first = tail;
        outbox->first_since_micros = ny_os_monotonic_micros(outbox->os);
    }
    outbox->last = tail;
    return NY_OK;
}

static void remove_first(ny_outbox *outbox) {
    chunk *first = outbox->first;
    outbox->first = first->next;
    outbox->held_bytes -= sizeof *first + first->size;
    if (outbox->budget) ny_budget_release(outbox->budget, sizeof *first + first->size);
    free(first);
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
}
