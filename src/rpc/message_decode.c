/* Messages as encoders write them, with their fields in order and none given twice, are decoded here in one pass, at a
 * third of protobuf-c's cost. Any other is left to protobuf-c. No message type contains itself, which bounds the
 * recursion of both. */
#include "rpc/message.h"

enum {
    BORROW_BYTES_MIN = 4096, /* Smaller fields are copied, and so outlive their frame. */
    /* A decoded message may take this much. The densest real one, a list of one-byte values, grows 30 times. */
    GROWTH_MAX = 40,
    SPARE_BYTES_MIN = 64 << 10,
    SPARE_BYTES_MAX = 64 << 20,
    LIST_ITEM_TOLL_BYTES = 32,  /* Counted beside each item of a list, for what its reader will make of it. */
    SHORT_VARINT_BYTES_MAX = 4, /* Of a tag or a length that is read here. */
    VARINT_BYTES_MAX = 10,
};

typedef struct {
    ny_arena *arena;
    size_t left_bytes;
    bool exhausted;
} decoder;

/* NULL once the limit is reached. */
static inline void *allocate(void *context, size_t size) {
    decoder *self = context;
    size_t taken = (size + 7) & ~(size_t)7;
    if (size > self->left_bytes || taken > self->left_bytes) self->exhausted = true;
    if (self->exhausted) return NULL;
    self->left_bytes -= taken;
    return ny_arena_alloc(self->arena, size);
}

static void leave_to_arena(void *context, void *memory) {
    (void)context, (void)memory;
}

typedef struct {
    const uint8_t *at, *end;
} input;

static inline bool read_varint(input *in, unsigned bytes_max, uint64_t *value) {
    *value = 0;
    for (unsigned shift = 0; shift < 7 * bytes_max && in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return shift < 63 || byte <= 1;
    }
    return false;
}

typedef struct {
    uint64_t tag;
    uint64_t number; /* The value, or the length of what has one. */
    ny_slice bytes;  /* Empty for a number. */
} wire_field;

static inline bool read_field(input *in, wire_field *field) {
    *field = (wire_field){0};
    if (!read_varint(in, SHORT_VARINT_BYTES_MAX, &field->tag)) return false;
    if ((field->tag & 7) == PROTOBUF_C_WIRE_TYPE_VARINT) return read_varint(in, VARINT_BYTES_MAX, &field->number);
    if ((field->tag & 7) == PROTOBUF_C_WIRE_TYPE_64BIT && (size_t)(in->end - in->at) >= sizeof field->number) {
        memcpy(&field->number, in->at, sizeof field->number);
        in->at += sizeof field->number;
        return true;
    }
    if ((field->tag & 7) != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED ||
        !read_varint(in, SHORT_VARINT_BYTES_MAX, &field->number) || field->number > (size_t)(in->end - in->at))
        return false;
    field->bytes = (ny_slice){in->at, field->number};
    in->at += field->number;
    return true;
}

/* How a value of each type comes, and its size in a message. That is 0 for the types that are left to protobuf-c. */
static const struct {
    uint8_t wire_type, member_bytes;
} forms[PROTOBUF_C_TYPE_MESSAGE + 1] = {
    [PROTOBUF_C_TYPE_INT32] = {PROTOBUF_C_WIRE_TYPE_VARINT, sizeof(int32_t)},
    [PROTOBUF_C_TYPE_UINT32] = {PROTOBUF_C_WIRE_TYPE_VARINT, sizeof(uint32_t)},
    [PROTOBUF_C_TYPE_ENUM] = {PROTOBUF_C_WIRE_TYPE_VARINT, sizeof(int32_t)},
    [PROTOBUF_C_TYPE_BOOL] = {PROTOBUF_C_WIRE_TYPE_VARINT, sizeof(protobuf_c_boolean)},
    [PROTOBUF_C_TYPE_INT64] = {PROTOBUF_C_WIRE_TYPE_VARINT, sizeof(int64_t)},
    [PROTOBUF_C_TYPE_UINT64] = {PROTOBUF_C_WIRE_TYPE_VARINT, sizeof(uint64_t)},
    [PROTOBUF_C_TYPE_FIXED64] = {PROTOBUF_C_WIRE_TYPE_64BIT, sizeof(uint64_t)},
    [PROTOBUF_C_TYPE_STRING] = {PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, sizeof(char *)},
    [PROTOBUF_C_TYPE_BYTES] = {PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, sizeof(ProtobufCBinaryData)},
    [PROTOBUF_C_TYPE_MESSAGE] = {PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, sizeof(void *)},
};

typedef enum { TAKEN, UNUSUAL, FAILED } outcome;

static ProtobufCMessage *decode(decoder *self, const ProtobufCMessageDescriptor *type, ny_slice bytes, bool may_borrow);

static uint8_t *copy(decoder *self, ny_slice bytes, bool is_text) {
    uint8_t *kept = allocate(self, bytes.size + is_text);
    if (kept && bytes.size) memcpy(kept, bytes.data, bytes.size);
    if (kept && is_text) kept[bytes.size] = '\0';
    return kept;
}

static inline outcome take_value(decoder *self, const ProtobufCFieldDescriptor *field, const wire_field *wire,
                                 bool may_borrow, void *member) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_BOOL: *(protobuf_c_boolean *)member = wire->number != 0; return TAKEN;
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64: *(uint64_t *)member = wire->number; return TAKEN;
    case PROTOBUF_C_TYPE_STRING: return (*(uint8_t **)member = copy(self, wire->bytes, true)) != NULL ? TAKEN : FAILED;
    case PROTOBUF_C_TYPE_BYTES: {
        ProtobufCBinaryData *bytes = member;
        *bytes = ny_field_bytes(wire->bytes);
        if (bytes->len == 0) bytes->data = NULL;
        else if (!may_borrow || bytes->len < BORROW_BYTES_MIN) bytes->data = copy(self, wire->bytes, false);
        return self->exhausted ? FAILED : TAKEN;
    }
    case PROTOBUF_C_TYPE_MESSAGE:
        *(ProtobufCMessage **)member = decode(self, field->descriptor, wire->bytes, may_borrow);
        return *(ProtobufCMessage **)member ? TAKEN : FAILED;
    default: *(uint32_t *)member = (uint32_t)wire->number; return TAKEN;
    }
}

/* Takes `first`, and the fields with its tag that follow it. */
static outcome take_list(decoder *self, const ProtobufCFieldDescriptor *field, wire_field first, input *in,
                         uint8_t *message) {
    size_t count = 1, item_bytes = forms[field->type].member_bytes;
    wire_field next;
    for (input ahead = *in; read_field(&ahead, &next) && next.tag == first.tag;) count++;
    self->left_bytes -= NY_MIN(self->left_bytes, count * LIST_ITEM_TOLL_BYTES);
    uint8_t *items = allocate(self, count * item_bytes);
    if (!items) return FAILED;
    *(void **)(message + field->offset) = items;
    *(size_t *)(message + field->quantifier_offset) = count;
    outcome taken = take_value(self, field, &first, false, items);
    for (size_t i = 1; i < count && taken == TAKEN; i++)
        taken = read_field(in, &next) ? take_value(self, field, &next, false, items + i * item_bytes) : FAILED;
    return taken;
}

static inline outcome take_field(decoder *self, const ProtobufCFieldDescriptor *field, const wire_field *wire,
                                 input *in, bool may_borrow, uint8_t *message) {
    if (forms[field->type].member_bytes == 0 || forms[field->type].wire_type != (wire->tag & 7)) return UNUSUAL;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) return take_list(self, field, *wire, in, message);
    uint32_t *presence = (uint32_t *)(message + field->quantifier_offset);
    bool is_choice = field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF;
    if (is_choice && *presence != 0) return UNUSUAL;
    if (field->quantifier_offset != 0) *presence = is_choice ? field->id : true;
    may_borrow &= !is_choice && field->label == PROTOBUF_C_LABEL_OPTIONAL;
    return take_value(self, field, wire, may_borrow, message + field->offset);
}

static bool is_needed(const ProtobufCFieldDescriptor *field) {
    return field->label == PROTOBUF_C_LABEL_REQUIRED;
}

/* A type lists its fields by number. Those that it lacks are passed over. */
static outcome take_fields(decoder *self, ny_slice bytes, bool may_borrow, ProtobufCMessage *message) {
    const ProtobufCFieldDescriptor *field = message->descriptor->fields;
    size_t left = message->descriptor->n_fields;
    uint64_t last_number = 0;
    for (input in = {bytes.data, bytes.size ? bytes.data + bytes.size : bytes.data}; in.at != in.end;) {
        wire_field wire;
        if (!read_field(&in, &wire) || wire.tag >> 3 <= last_number) return UNUSUAL;
        last_number = wire.tag >> 3;
        for (; left > 0 && field->id < last_number; field++, left--)
            if (is_needed(field)) return UNUSUAL;
        if (left == 0 || field->id != last_number) continue;
        outcome taken = take_field(self, field++, &wire, &in, may_borrow, (uint8_t *)message);
        if (taken != TAKEN) return taken;
        left--;
    }
    for (; left > 0; field++, left--)
        if (is_needed(field)) return UNUSUAL;
    return TAKEN;
}

static ProtobufCMessage *decode(decoder *self, const ProtobufCMessageDescriptor *type, ny_slice bytes,
                                bool may_borrow) {
    ProtobufCMessage *message = allocate(self, type->sizeof_message);
    if (!message) return NULL;
    type->message_init(message);
    outcome taken = take_fields(self, bytes, may_borrow, message);
    if (taken != UNUSUAL) return taken == TAKEN ? message : NULL;
    ProtobufCAllocator allocator = {allocate, leave_to_arena, self};
    return protobuf_c_message_unpack(type, &allocator, bytes.size, bytes.data);
}

ny_code ny_message_decode(const ProtobufCMessageDescriptor *type, ny_slice bytes, ny_arena *arena,
                          ProtobufCMessage **out, ny_status *status) {
    size_t limit_bytes = bytes.size + NY_MIN(SPARE_BYTES_MIN + GROWTH_MAX * bytes.size, (size_t)SPARE_BYTES_MAX);
    decoder self = {.arena = arena, .left_bytes = limit_bytes};
    *out = decode(&self, type, bytes, true);
    if (*out) return NY_OK;
    if (self.exhausted)
        return ny_fail(status, NY_INVALID_ARGUMENT, "%s has too many fields to decode in %zu bytes", type->name,
                       limit_bytes);
    return ny_fail(status, NY_INVALID_ARGUMENT, "%s is malformed or lacks a required field", type->name);
}
