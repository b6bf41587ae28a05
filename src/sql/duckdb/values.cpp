/* Types and values between Nyala and DuckDB, and a result's vectors as Nyala's. */
#include "sql/duckdb/adapter.hpp"

#include "duckdb/common/operator/cast_operators.hpp"
#include "duckdb/common/vector/flat_vector.hpp"
#include "duckdb/common/vector_operations/vector_operations.hpp"
#include "duckdb/function/cast/cast_function_set.hpp"

namespace nyala {
namespace {

ny_type Plain(ny_type_kind kind) {
    return {kind, 0, 0, 0};
}

std::pair<ny_type, ny_fit> ToNyalaType(const LogicalType &type) {
    switch (type.id()) {
    case LogicalTypeId::BOOLEAN: return {Plain(NY_BOOL), NY_FIT_EXACT};
    case LogicalTypeId::TINYINT: return {Plain(NY_INT8), NY_FIT_EXACT};
    case LogicalTypeId::UTINYINT:
    case LogicalTypeId::SMALLINT: return {Plain(NY_INT16), NY_FIT_EXACT};
    case LogicalTypeId::USMALLINT:
    case LogicalTypeId::INTEGER: return {Plain(NY_INT32), NY_FIT_EXACT};
    case LogicalTypeId::UINTEGER:
    case LogicalTypeId::BIGINT: return {Plain(NY_INT64), NY_FIT_EXACT};
    case LogicalTypeId::UBIGINT: return {ny_type_decimal(20, 0), NY_FIT_EXACT};
    case LogicalTypeId::UHUGEINT:
    case LogicalTypeId::HUGEINT: return {ny_type_decimal(38, 0), NY_FIT_CHECKED};
    case LogicalTypeId::DECIMAL:
        return {ny_type_decimal(DecimalType::GetWidth(type), DecimalType::GetScale(type)), NY_FIT_EXACT};
    case LogicalTypeId::FLOAT: return {Plain(NY_FLOAT), NY_FIT_EXACT};
    case LogicalTypeId::DOUBLE: return {Plain(NY_DOUBLE), NY_FIT_EXACT};
    case LogicalTypeId::DATE: return {Plain(NY_DATE), NY_FIT_EXACT};
    case LogicalTypeId::TIMESTAMP_SEC:
    case LogicalTypeId::TIMESTAMP_MS:
    case LogicalTypeId::TIMESTAMP_TZ:
    case LogicalTypeId::TIMESTAMP: return {Plain(NY_UNIXTIME_MICROS), NY_FIT_EXACT};
    case LogicalTypeId::TIMESTAMP_TZ_NS:
    case LogicalTypeId::TIMESTAMP_NS: return {Plain(NY_UNIXTIME_MICROS), NY_FIT_CHECKED};
    case LogicalTypeId::BLOB: return {Plain(NY_BINARY), NY_FIT_EXACT};
    case LogicalTypeId::SQLNULL:
    case LogicalTypeId::ENUM:
    case LogicalTypeId::VARCHAR: return {Plain(NY_STRING), NY_FIT_EXACT};
    default: return {Plain(NY_STRING), NY_FIT_NONE};
    }
}

ny_show_kind ShowKind(const LogicalType &type) {
    if (type.id() == LogicalTypeId::BOOLEAN) return NY_SHOW_BOOLEAN;
    if (type.IsNumeric() || type.id() == LogicalTypeId::BIGNUM) return NY_SHOW_NUMBER;
    return type.IsNested() || type.IsJSONType() ? NY_SHOW_NESTED : NY_SHOW_TEXT;
}

/* The type whose cells lie in memory as Nyala's do. DuckDB holds its smallest decimals in 16 bits. */
LogicalType LayoutOf(ny_type type) {
    return type.kind == NY_DECIMAL32 ? LogicalType::DECIMAL(9, type.scale) : ToDuckType(type);
}

/* A cast between these and TIMESTAMP would go through the session's time zone. */
LogicalType WithoutZone(const LogicalType &type) {
    if (type.id() == LogicalTypeId::TIMESTAMP_TZ) return LogicalType::TIMESTAMP;
    return type.id() == LogicalTypeId::TIMESTAMP_TZ_NS ? LogicalType::TIMESTAMP_NS : type;
}

/* The first cell of a flat vector that `refused` holds for. */
template <class T, class TEST> optional_idx FindCell(const Vector &source, TEST refused) {
    const T *cells = FlatVector::GetDataUnsafe<T>(source);
    const ValidityMask &validity = FlatVector::Validity(source);
    for (idx_t row = 0, count = source.size(); row < count; row++)
        if (refused(cells[row]) && validity.RowIsValid(row)) return row;
    return {};
}

template <class T> bool IsInfinite(T cell) {
    return cell == std::numeric_limits<T>::max() || cell == -std::numeric_limits<T>::max();
}

bool CastTextToInstant(Vector &source, Vector &result, idx_t count, CastParameters &parameters) {
    UnifiedVectorFormat texts;
    source.ToUnifiedFormat(texts);
    result.SetVectorType(VectorType::FLAT_VECTOR);
    auto *instants = FlatVector::GetDataMutableUnsafe<timestamp_tz_t>(result);
    bool all_converted = true;
    for (idx_t row = 0; row < count; row++) {
        idx_t at = texts.sel->get_index(row);
        bool given = texts.validity.RowIsValid(at);
        bool converted =
            given && TryCastErrorMessage::Operation(texts.GetData<string_t>()[at], instants[row], parameters);
        FlatVector::SetNull(result, row, !converted);
        all_converted &= converted || !given;
    }
    FlatVector::SetSize(result, count);
    if (source.GetVectorType() == VectorType::CONSTANT_VECTOR) result.SetVectorType(VectorType::CONSTANT_VECTOR);
    return all_converted;
}

} // namespace

LogicalType ToDuckType(ny_type type) {
    switch (type.kind) {
    case NY_BOOL: return LogicalType::BOOLEAN;
    case NY_INT8: return LogicalType::TINYINT;
    case NY_INT16: return LogicalType::SMALLINT;
    case NY_INT32: return LogicalType::INTEGER;
    case NY_INT64: return LogicalType::BIGINT;
    case NY_FLOAT: return LogicalType::FLOAT;
    case NY_DOUBLE: return LogicalType::DOUBLE;
    case NY_DATE: return LogicalType::DATE;
    case NY_UNIXTIME_MICROS: return LogicalType::TIMESTAMP;
    case NY_BINARY: return LogicalType::BLOB;
    case NY_STRING:
    case NY_VARCHAR: return LogicalType::VARCHAR;
    case NY_DECIMAL32:
    case NY_DECIMAL64:
    case NY_DECIMAL128: break;
    }
    return LogicalType::DECIMAL(type.precision, type.scale);
}

Value IntegerValue(const LogicalType &type, ny_int128 integer) {
    /* Little-endian, so every narrower width reads the same number from the same address. */
    return Vector(type, data_ptr_cast(&integer), 1).GetValue(0);
}

ny_value ToNyalaValue(const Value &value) {
    ny_value result = {};
    switch (value.type().InternalType()) {
    case PhysicalType::BOOL: result.integer = value.GetValueUnsafe<bool>(); break;
    case PhysicalType::INT8: result.integer = ny_int128{value.GetValueUnsafe<int8_t>()}; break;
    case PhysicalType::INT16: result.integer = value.GetValueUnsafe<int16_t>(); break;
    case PhysicalType::INT32: result.integer = value.GetValueUnsafe<int32_t>(); break;
    case PhysicalType::INT64: result.integer = value.GetValueUnsafe<int64_t>(); break;
    case PhysicalType::INT128: {
        hugeint_t wide = value.GetValueUnsafe<hugeint_t>();
        result.integer = static_cast<ny_int128>(static_cast<ny_uint128>(wide.upper) << 64 | wide.lower);
        break;
    }
    case PhysicalType::FLOAT: result.f32 = value.GetValueUnsafe<float>(); break;
    case PhysicalType::DOUBLE: result.f64 = value.GetValueUnsafe<double>(); break;
    default: result.bytes = {const_data_ptr_cast(StringValue::Get(value).data()), StringValue::Get(value).size()};
    }
    return result;
}

/* DuckDB's own cast drops the offset of '02:30:00+02'. Here a TIMESTAMP is an instant, so that must be 00:30:00. */
void UseOffsetsInTimestampCasts(DatabaseInstance &database) {
    CastFunctionSet::Get(database).RegisterCastFunction(LogicalType::VARCHAR, LogicalType::TIMESTAMP,
                                                        BoundCastInfo(CastTextToInstant));
}

ResultColumn::ResultColumn(const Identifier &column_name, const LogicalType &type)
    : name(column_name.GetIdentifierName()), type_name(type.ToString()) {
    auto [stored, fit] = ToNyalaType(type);
    description = {name.c_str(), type_name.c_str(), stored, fit, ShowKind(type)};
    strings.physical = NY_BYTES;
}

ResultColumn::~ResultColumn() {
    ny_vector_free(&strings);
}

ny_vector ResultColumn::Convert(ClientContext &context, Vector &source, ny_fetch_form form) {
    if (form == NY_FETCH_JSON && description.show == NY_SHOW_NESTED)
        return CopyStrings(CastTo(context, source, LogicalType::JSON()));
    if (form != NY_FETCH_VALUES) return CopyStrings(CastTo(context, source, LogicalType::VARCHAR));
    if (ny_type_physical(description.type) == NY_BYTES)
        return CopyStrings(CastTo(context, source, ToDuckType(description.type)));
    source.Flatten();
    RefuseAltered(source);
    Vector plain(WithoutZone(source.GetType()), nullptr, 0);
    plain.Reinterpret(source);
    return ViewFixed(CastTo(context, plain, LayoutOf(description.type)));
}

Vector &ResultColumn::CastTo(ClientContext &context, Vector &source, const LogicalType &type) {
    if (source.GetType() == type) return source;
    cast = make_uniq<Vector>(type, source.size());
    VectorOperations::Cast(context, source, *cast, source.size());
    FlatVector::SetSize(*cast, source.size());
    return *cast;
}

void ResultColumn::RefuseAltered(Vector &source) const {
    optional_idx row;
    if (description.type.kind == NY_DATE) row = FindCell<int32_t>(source, IsInfinite<int32_t>);
    if (description.type.kind == NY_UNIXTIME_MICROS) {
        bool nanoseconds = description.fit == NY_FIT_CHECKED;
        row = FindCell<int64_t>(source, [=](int64_t cell) { return IsInfinite(cell) || (nanoseconds && cell % 1000); });
    }
    if (row.IsValid())
        throw ConversionException("column %s: %s cannot be stored, since Nyala's dates and times are finite and count "
                                  "whole microseconds",
                                  name, source.GetValue(row.GetIndex()).ToString());
}

ny_vector ResultColumn::ViewFixed(Vector &source) const {
    source.Flatten();
    ny_vector view = {};
    view.physical = ny_type_physical(description.type);
    view.count = static_cast<uint32_t>(source.size());
    view.values = FlatVector::GetDataMutable(source);
    const ValidityMask &validity = FlatVector::Validity(source);
    if (validity.CheckAllValid(view.count)) return view;
    view.has_nulls = true;
    view.validity = validity.GetData();
    size_t width = ny_physical_width(view.physical);
    for (uint32_t row = 0; row < view.count; row++)
        if (!ny_bit(view.validity, row)) memset(static_cast<uint8_t *>(view.values) + row * width, 0, width);
    return view;
}

ny_vector ResultColumn::CopyStrings(Vector &source) {
    source.Flatten();
    const auto count = static_cast<uint32_t>(source.size());
    const string_t *cells = FlatVector::GetData<string_t>(source);
    const ValidityMask validity = FlatVector::Validity(source);
    size_t size = 0;
    for (uint32_t row = 0; row < count; row++) size += validity.RowIsValid(row) ? cells[row].GetSize() : 0;
    if (size > UINT32_MAX) throw OutOfRangeException("column %s: %d rows hold more than 4 GiB of text", name, count);

    ny_vector_clear(&strings);
    ny_vector_reserve(&strings, count, size + string_t::INLINE_LENGTH);
    auto *offsets = static_cast<uint32_t *>(strings.values);
    uint8_t *bytes = strings.bytes;
    uint32_t end = 0;
    for (uint32_t row = 0; row < count; row++) {
        if (validity.RowIsValid(row)) {
            const string_t &cell = cells[row];
            if (cell.IsInlined()) memcpy(bytes + end, cell.GetData(), string_t::INLINE_LENGTH);
            else memcpy(bytes + end, cell.GetData(), cell.GetSize());
            end += static_cast<uint32_t>(cell.GetSize());
        }
        offsets[row + 1] = end;
    }
    if (!validity.CheckAllValid(count))
        memcpy(ny_vector_track_nulls(&strings), validity.GetData(), ny_bitmap_words(count) * sizeof(uint64_t));
    strings.count = count;
    ny_vector view = strings;
    view.capacity = 0;
    view.bytes_capacity = 0;
    return view;
}

} // namespace nyala
