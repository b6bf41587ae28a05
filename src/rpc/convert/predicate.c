#include "rpc/convert/predicate.h"

#include <math.h>

#include "column/format.h"
#include "rpc/convert/projection.h"
#include "rpc/convert/schema.h"

enum { PREDICATES_MAX = 10000, BLOOMS_MAX = 1000, LOG_BUCKET_BYTES = 5, LOG_BLOOM_BYTES_MAX = 31 };

typedef struct {
    ny_arena *arena;
    ny_status *status;
    const ny_column *column;
    ny_predicate *predicate;
    ny_scan_filters *filters;
} decoder;

static ny_code read_value(const decoder *d, ProtobufCBinaryData wire, ny_value *out) {
    return ny_cell_from_wire(wire, d->column->type, out, d->status);
}

/* A NULL bound is absent. */
static ny_code read_range(const decoder *d, const ProtobufCBinaryData *lower, const ProtobufCBinaryData *upper,
                          ny_bound_kind upper_kind) {
    if (!lower && !upper) return ny_fail(d->status, NY_INVALID_ARGUMENT, "a range has no bounds");
    d->predicate->kind = NY_IN_RANGE;
    d->predicate->lower.kind = lower ? NY_INCLUSIVE : NY_UNBOUNDED;
    d->predicate->upper.kind = upper ? upper_kind : NY_UNBOUNDED;
    ny_code code = lower ? read_value(d, *lower, &d->predicate->lower.value) : NY_OK;
    return code == NY_OK && upper ? read_value(d, *upper, &d->predicate->upper.value) : code;
}
#define OPTIONAL(message, field) ((message)->has_##field ? &(message)->field : NULL)

static ny_code read_list(const decoder *d, const Kudu__ColumnPredicatePB__InList *wire) {
    ny_value *values = ny_arena_alloc(d->arena, wire->n_values * sizeof *values);
    d->predicate->kind = NY_IN_LIST;
    d->predicate->values = values;
    d->predicate->value_count = (uint32_t)wire->n_values;
    ny_code code = NY_OK;
    for (size_t i = 0; i < wire->n_values && code == NY_OK; i++) code = read_value(d, wire->values[i], &values[i]);
    return code;
}

static ny_code read_bloom(const decoder *d, const Kudu__BlockBloomFilterPB *wire) {
    if (!wire->has_log_space_bytes || !wire->has_bloom_data || !wire->has_always_false || !wire->has_hash_algorithm)
        return ny_fail(d->status, NY_INVALID_ARGUMENT, "a Bloom filter lacks a field");
    if (wire->hash_algorithm != KUDU__HASH_ALGORITHM__FAST_HASH)
        return ny_fail(d->status, NY_INVALID_ARGUMENT, "a Bloom filter's hash must be FAST_HASH");
    if (wire->log_space_bytes > LOG_BLOOM_BYTES_MAX ||
        wire->bloom_data.len != (size_t)1 << NY_MAX(wire->log_space_bytes, LOG_BUCKET_BYTES + 1))
        return ny_fail(d->status, NY_INVALID_ARGUMENT, "a Bloom filter of 2^%d bytes has %zu", wire->log_space_bytes,
                       wire->bloom_data.len);
    if (wire->always_false) *d->predicate = (ny_predicate){.column_id = d->column->id, .kind = NY_IN_LIST};
    d->filters->blooms[d->filters->bloom_count++] =
        (ny_bloom){d->column->id, wire->hash_seed, ny_field_slice(wire->bloom_data)};
    return NY_OK;
}

static ny_code read_blooms(const decoder *d, const Kudu__ColumnPredicatePB__InBloomFilter *wire) {
    if (wire->n_bloom_filters == 0) return ny_fail(d->status, NY_INVALID_ARGUMENT, "it has no Bloom filter");
    ny_code code = NY_OK;
    d->predicate->kind = NY_IS_NOT_NULL;
    if (wire->has_lower || wire->has_upper)
        code = read_range(d, OPTIONAL(wire, lower), OPTIONAL(wire, upper), NY_EXCLUSIVE);
    for (size_t i = 0; i < wire->n_bloom_filters && code == NY_OK; i++) code = read_bloom(d, wire->bloom_filters[i]);
    return code;
}

static ny_code read_predicate(const decoder *d, const Kudu__ColumnPredicatePB *wire) {
    switch (wire->predicate_case) {
    case KUDU__COLUMN_PREDICATE_PB__PREDICATE_RANGE:
        return read_range(d, OPTIONAL(wire->range, lower), OPTIONAL(wire->range, upper), NY_EXCLUSIVE);
    case KUDU__COLUMN_PREDICATE_PB__PREDICATE_EQUALITY:
        if (!wire->equality->has_value) return ny_fail(d->status, NY_INVALID_ARGUMENT, "an equality has no value");
        return read_range(d, &wire->equality->value, &wire->equality->value, NY_INCLUSIVE);
    case KUDU__COLUMN_PREDICATE_PB__PREDICATE_IN_LIST: return read_list(d, wire->in_list);
    case KUDU__COLUMN_PREDICATE_PB__PREDICATE_IN_BLOOM_FILTER: return read_blooms(d, wire->in_bloom_filter);
    case KUDU__COLUMN_PREDICATE_PB__PREDICATE_IS_NULL: d->predicate->kind = NY_IS_NULL; return NY_OK;
    case KUDU__COLUMN_PREDICATE_PB__PREDICATE_IS_NOT_NULL: d->predicate->kind = NY_IS_NOT_NULL; return NY_OK;
    default: return ny_fail(d->status, NY_INVALID_ARGUMENT, "its kind is unknown");
    }
}

static ny_code begin_predicate(decoder *d, const ny_schema *schema, ny_slice name) {
    int index = ny_column_by_wire_name(schema, name, 0);
    if (index < 0) return ny_fail(d->status, NY_INVALID_ARGUMENT, "unknown column");
    d->column = &schema->columns[index];
    d->predicate = &d->filters->predicates[d->filters->predicate_count++];
    *d->predicate = (ny_predicate){.column_id = d->column->id};
    return NY_OK;
}

static size_t count_blooms(const Kudu__Tserver__NewScanRequestPB *request) {
    size_t count = 0;
    for (size_t i = 0; i < request->n_column_predicates; i++)
        if (request->column_predicates[i]->predicate_case == KUDU__COLUMN_PREDICATE_PB__PREDICATE_IN_BLOOM_FILTER)
            count += request->column_predicates[i]->in_bloom_filter->n_bloom_filters;
    return count;
}

ny_code ny_filters_from_wire(const Kudu__Tserver__NewScanRequestPB *request, const ny_schema *schema, ny_arena *arena,
                             ny_scan_filters *out, ny_status *status) {
    size_t count = request->n_column_predicates + request->n_deprecated_range_predicates;
    size_t bloom_count = count_blooms(request);
    if (count > PREDICATES_MAX || bloom_count > BLOOMS_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a scan may have %d predicates and %d Bloom filters",
                       PREDICATES_MAX, BLOOMS_MAX);
    *out = (ny_scan_filters){.predicates = ny_arena_alloc(arena, count * sizeof(ny_predicate)),
                             .blooms = ny_arena_alloc(arena, bloom_count * sizeof(ny_bloom))};
    decoder d = {.arena = arena, .status = status, .filters = out};
    ny_code code = NY_OK;
    ny_slice name = {0};
    for (size_t i = 0; i < request->n_column_predicates && code == NY_OK; i++) {
        name = ny_field_slice(request->column_predicates[i]->column);
        code = begin_predicate(&d, schema, name);
        if (code == NY_OK) code = read_predicate(&d, request->column_predicates[i]);
    }
    for (size_t i = 0; i < request->n_deprecated_range_predicates && code == NY_OK; i++) {
        const Kudu__Tserver__ColumnRangePredicatePB *wire = request->deprecated_range_predicates[i];
        name = ny_field_slice(wire->column->name);
        code = begin_predicate(&d, schema, name);
        if (code == NY_OK)
            code = read_range(&d, OPTIONAL(wire, lower_bound), OPTIONAL(wire, inclusive_upper_bound), NY_INCLUSIVE);
    }
    if (code != NY_OK) ny_status_prefix(status, "the predicate on column %s", ny_quote(name).text);
    return code;
}

static bool is_nan(ny_physical physical, ny_value value) {
    return (physical == NY_F32 && isnan(value.f32)) || (physical == NY_F64 && isnan(value.f64));
}

static ProtobufCBinaryData write_value(ny_type type, ny_value value, ny_arena *arena) {
    return ny_cell_to_wire(ny_value_copy(ny_type_physical(type), value, arena), type, arena);
}

/* Steps to the next value. False if there is none, or if that is NaN. */
static bool step_up(ny_physical physical, ny_value *value, ny_arena *arena) {
    if (physical == NY_BYTES) {
        const char *with_nul = ny_arena_text(arena, value->bytes.data, value->bytes.size);
        value->bytes = (ny_slice){(const uint8_t *)with_nul, value->bytes.size + 1};
    } else if (physical == NY_F32) {
        if (!(value->f32 < INFINITY)) return false;
        value->f32 = nextafterf(value->f32, INFINITY);
    } else if (physical == NY_F64) {
        if (!(value->f64 < INFINITY)) return false;
        value->f64 = nextafter(value->f64, INFINITY);
    } else {
        if (value->integer >= ny_physical_limits(physical).max) return false;
        value->integer++;
    }
    return true;
}

/* These two return false if they cannot be sent. A bound that cannot is left out, which only lets more rows pass. */
static bool write_range(const ny_predicate *predicate, ny_type type, ny_arena *arena, Kudu__ColumnPredicatePB *out) {
    ny_physical physical = ny_type_physical(type);
    ny_bound lower = predicate->lower, upper = predicate->upper;
    if (ny_predicate_is_equality(predicate, physical) && !is_nan(physical, lower.value)) {
        out->predicate_case = KUDU__COLUMN_PREDICATE_PB__PREDICATE_EQUALITY;
        out->equality = ny_message_new(arena, &kudu__column_predicate_pb__equality__descriptor);
        NY_SET_FIELD(out->equality, value, write_value(type, lower.value, arena));
        return true;
    }
    bool has_lower = lower.kind != NY_UNBOUNDED && !is_nan(physical, lower.value) &&
                     (lower.kind == NY_INCLUSIVE || step_up(physical, &lower.value, arena));
    bool has_upper = upper.kind != NY_UNBOUNDED && !is_nan(physical, upper.value) &&
                     (upper.kind == NY_EXCLUSIVE || step_up(physical, &upper.value, arena));
    if (!has_lower && !has_upper) return false;
    out->predicate_case = KUDU__COLUMN_PREDICATE_PB__PREDICATE_RANGE;
    out->range = ny_message_new(arena, &kudu__column_predicate_pb__range__descriptor);
    if (has_lower) NY_SET_FIELD(out->range, lower, write_value(type, lower.value, arena));
    if (has_upper) NY_SET_FIELD(out->range, upper, write_value(type, upper.value, arena));
    return true;
}

static bool write_list(const ny_predicate *predicate, ny_type type, ny_arena *arena, Kudu__ColumnPredicatePB *out) {
    ny_physical physical = ny_type_physical(type);
    uint32_t count = predicate->value_count;
    if (count > 0 && is_nan(physical, predicate->values[count - 1])) return false;
    out->predicate_case = KUDU__COLUMN_PREDICATE_PB__PREDICATE_IN_LIST;
    out->in_list = ny_message_new(arena, &kudu__column_predicate_pb__in_list__descriptor);
    out->in_list->n_values = count;
    out->in_list->values = ny_arena_alloc(arena, count * sizeof(ProtobufCBinaryData));
    for (uint32_t i = 0; i < count; i++) out->in_list->values[i] = write_value(type, predicate->values[i], arena);
    return true;
}

/* A BOOL on the wire must be 0 or 1, which the bounds of a range need not be. */
static bool fits_type(const ny_predicate *predicate, ny_type type) {
    if (type.kind != NY_BOOL) return true;
    for (uint32_t i = 0; predicate->kind == NY_IN_LIST && i < predicate->value_count; i++)
        if (predicate->values[i].integer < 0 || predicate->values[i].integer > 1) return false;
    return predicate->kind != NY_IN_RANGE ||
           (ny_predicate_is_equality(predicate, NY_I8) && predicate->lower.value.integer >= 0 &&
            predicate->lower.value.integer <= 1);
}

Kudu__ColumnPredicatePB *ny_predicate_to_wire(const ny_predicate *predicate, const ny_column *column, ny_arena *arena,
                                              bool *is_exact) {
    Kudu__ColumnPredicatePB *out = ny_message_new(arena, &kudu__column_predicate_pb__descriptor);
    NY_SET_FIELD(out, column, ny_field_text(ny_arena_text(arena, column->name, strlen(column->name))));
    *is_exact = true;
    if (predicate->kind == NY_IS_NULL) {
        out->predicate_case = KUDU__COLUMN_PREDICATE_PB__PREDICATE_IS_NULL;
        out->is_null = ny_message_new(arena, &kudu__column_predicate_pb__is_null__descriptor);
        return out;
    }
    bool is_sent = fits_type(predicate, column->type) &&
                   ((predicate->kind == NY_IN_RANGE && write_range(predicate, column->type, arena, out)) ||
                    (predicate->kind == NY_IN_LIST && write_list(predicate, column->type, arena, out)));
    bool is_float = column->type.kind == NY_FLOAT || column->type.kind == NY_DOUBLE;
    *is_exact = predicate->kind == NY_IS_NOT_NULL || (is_sent && !is_float);
    if (is_sent) return out;
    out->predicate_case = KUDU__COLUMN_PREDICATE_PB__PREDICATE_IS_NOT_NULL;
    out->is_not_null = ny_message_new(arena, &kudu__column_predicate_pb__is_not_null__descriptor);
    return out;
}
