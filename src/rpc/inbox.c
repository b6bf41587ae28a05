#include "rpc/inbox.h"

#include "rpc/allowance.h"

enum {
    SIZE_BYTES = 4,
    KEPT_BYTES = 1024, /* Of a dropped frame: several times the header of any client. */
    GROWTH = 4,
    WINDOW_BYTES_MIN = 16 << 10,
    GREEDY_BYTES = 1 << 20,
};

static ny_inbox emptied(const ny_inbox *inbox) {
    return (ny_inbox){
        .frame_bytes_max = inbox->frame_bytes_max, .budget = inbox->budget, .kept_bytes_max = inbox->kept_bytes_max};
}

static void resize(ny_buffer *bytes, size_t capacity) {
    bytes->data = ny_realloc(bytes->data, capacity);
    bytes->capacity = capacity;
    bytes->size = NY_MIN(bytes->size, capacity);
}

static void release(ny_inbox *inbox) {
    if (inbox->budget) ny_budget_release(inbox->budget, inbox->frame.charged_bytes);
    inbox->frame.charged_bytes = 0;
}

static void drop(ny_inbox *inbox) {
    release(inbox);
    inbox->frame.dropped = true;
    resize(&inbox->frame.bytes, NY_MIN(inbox->size, KEPT_BYTES));
}

void ny_inbox_drop_frame(ny_inbox *inbox) {
    if (inbox->frame.charged_bytes > KEPT_BYTES) drop(inbox);
}

/* Makes room for some multiple of the bytes that are known to exist. */
static void grow(ny_inbox *inbox, size_t known_bytes) {
    ny_inbound_frame *frame = &inbox->frame;
    size_t capacity = NY_PLANTED("trust_frame_size") ? inbox->size : NY_MIN(inbox->size, GROWTH * known_bytes);
    frame->is_too_large = inbox->kept_bytes_max != 0 && inbox->size > inbox->kept_bytes_max;
    if (frame->is_too_large) {
        drop(inbox);
        return;
    }
    if (inbox->budget) {
        /* A frame that is not whole yet may never be, so it must leave room for those that are. */
        bool greedy = known_bytes < inbox->size || inbox->size > GREEDY_BYTES;
        /* Else the largest frame would be told to retry for ever. No two such fit at once. */
        size_t charged_bytes = NY_MIN(capacity, inbox->budget->limit_bytes / 2);
        if (charged_bytes > frame->charged_bytes &&
            !ny_allowance_take(inbox->budget, charged_bytes - frame->charged_bytes, greedy)) {
            drop(inbox);
            return;
        }
        frame->charged_bytes = charged_bytes;
    }
    resize(&frame->bytes, capacity);
}

static void append(ny_inbox *inbox, ny_slice piece) {
    ny_buffer *bytes = &inbox->frame.bytes;
    inbox->received += piece.size;
    if (!inbox->frame.dropped && inbox->received > bytes->capacity) grow(inbox, inbox->received);
    size_t kept = NY_MIN(piece.size, bytes->capacity - bytes->size);
    if (kept > 0 && piece.data != bytes->data + bytes->size) memcpy(bytes->data + bytes->size, piece.data, kept);
    bytes->size += kept;
}

ny_code ny_inbox_feed(ny_inbox *inbox, ny_slice *input, ny_inbound_frame *frame, bool *complete, ny_status *status) {
    ny_reader reader = {.rest = *input};
    *complete = false;
    for (; inbox->size_bytes_read < SIZE_BYTES && reader.rest.size > 0; inbox->size_bytes_read++)
        inbox->size = inbox->size << 8 | ny_read_u8(&reader);
    if (inbox->size_bytes_read == SIZE_BYTES) {
        if (inbox->size > inbox->frame_bytes_max)
            return ny_fail(status, NY_INVALID_ARGUMENT, "a frame has %zu bytes; the limit is %zu", inbox->size,
                           inbox->frame_bytes_max);
        append(inbox, ny_read_bytes(&reader, NY_MIN(reader.rest.size, inbox->size - inbox->received)));
        *complete = inbox->received == inbox->size;
    }
    *input = reader.rest;
    if (*complete) {
        *frame = inbox->frame;
        *inbox = emptied(inbox);
    }
    return NY_OK;
}

ny_inbox_window ny_inbox_next_window(ny_inbox *inbox, ny_inbox_window scratch) {
    ny_buffer *bytes = &inbox->frame.bytes;
    if (inbox->frame.dropped || bytes->capacity - bytes->size < WINDOW_BYTES_MIN) return scratch;
    return (ny_inbox_window){bytes->data + bytes->size, bytes->capacity - bytes->size};
}

void ny_inbox_clear(ny_inbox *inbox) {
    release(inbox);
    ny_buffer_free(&inbox->frame.bytes);
    *inbox = emptied(inbox);
}
