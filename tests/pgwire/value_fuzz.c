/* Any bytes, as a parameter of any type and form. One that is taken as a value of Nyala's comes back the same from
 * each form in which the server would send it. */
#include "pgwire/values/cell.h"
#include "pgwire/values/parameter.h"

static bool is_same(const ny_parameter *a, const ny_parameter *b) {
    return b->kind == NY_PARAMETER_TYPED && a->type.scale == b->type.scale &&
           ny_value_compare(ny_type_physical(a->type), a->value, b->value) == 0;
}

static void check_round_trip(ny_pg_kind kind, const ny_parameter *sent, bool is_binary, ny_arena *arena) {
    ny_buffer cell = {0};
    ny_pg_scratch scratch = {0};
    ny_parameter back;
    ny_pg_error error;
    ny_pg_put_value(&cell, kind, is_binary, sent->type, sent->value, &scratch);
    NY_ASSERT(ny_pg_parameter_decode(ny_pg_facts(kind)->oid, is_binary, (ny_value){.bytes = ny_buffer_slice(&cell)},
                                     arena, &back, &error));
    NY_ASSERT(back.cast_to || is_same(sent, &back)); /* The engine reads times that come as text. */
    ny_pg_scratch_free(&scratch);
    ny_buffer_free(&cell);
}

static void check_scalar(const ny_parameter *parameter, ny_arena *arena) {
    if (parameter->kind != NY_PARAMETER_TYPED || parameter->value.is_null) return;
    for (int form = 0; form < 2; form++)
        check_round_trip(ny_pg_kind_of_stored(parameter->type), parameter, form, arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { BINARY_BIT = 1, ARRAY_BIT = 2 };
    if (size == 0) return 0;
    ny_pg_type type = {(data[0] >> 2) % NY_PG_KIND_COUNT, data[0] & ARRAY_BIT};
    ny_value cell = {.bytes = {data + 1, size - 1}};
    ny_arena arena = {0};
    ny_parameter parameter;
    ny_pg_error error;
    (void)ny_pg_text_needs_type(cell.bytes);
    if (ny_pg_parameter_decode(ny_pg_type_oid(type), data[0] & BINARY_BIT, cell, &arena, &parameter, &error)) {
        check_scalar(&parameter, &arena);
        for (uint32_t i = 0; i < parameter.item_count; i++) check_scalar(&parameter.items[i], &arena);
    }
    ny_arena_free(&arena);
    return 0;
}
