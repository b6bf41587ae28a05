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
    return Vector(type, reinterpret_cast<data_ptr_t>(&integer), 1).GetValue(0);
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

void DescribeType(const LogicalType &type, ny_result_column &column) {
    std::tie(column.type, column.fit) = ToNyalaType(type);
    column.show = ShowKind(type);
}

/* Text looks the same in every form, so it goes straight into Nyala's layout. */
ResultCells::ResultCells(const Vector &source, idx_t count) {
    if (source.GetType().id() == LogicalTypeId::VARCHAR) {
        PackStrings(source, count);
    } else {
        cells = make_uniq<Vector>(source.GetType(), count);
        cells->Append(source, count);
    }
}

idx_t ResultCells::SizeBytes() const {
    return cells ? cells->GetAllocationSize() : offsets.size() * sizeof(uint32_t) + offsets.back();
}

ny_vector ResultCells::Convert(ClientContext &context, const ny_result_column &column, ny_fetch_form form) {
    bool as_values = form == NY_FETCH_VALUES || form == NY_FETCH_ANY_VALUES;
    if (ny_physical physical = ny_type_physical(column.type); as_values && physical != NY_BYTES) {
        if (form == NY_FETCH_VALUES) RefuseAltered(column);
        auto plain = make_uniq<Vector>(WithoutZone(cells->GetType()), nullptr, 0);
        plain->Reinterpret(*cells);
        cells = std::move(plain);
        CastTo(context, LayoutOf(column.type));
        return ViewFixed(physical);
    }
    if (cells) {
        if (form == NY_FETCH_JSON && column.show == NY_SHOW_NESTED) CastTo(context, LogicalType::JSON());
        else CastTo(context, as_values ? ToDuckType(column.type) : LogicalType::VARCHAR);
        PackStrings(*cells, cells->size());
        cells = nullptr;
    }
    return {NY_BYTES,   static_cast<uint32_t>(offsets.size() - 1), !validity.empty(), validity.data(), offsets.data(),
            bytes.get()};
}

void ResultCells::CastTo(ClientContext &context, const LogicalType &type) {
    if (cells->GetType() == type) return;
    auto cast = make_uniq<Vector>(type, cells->size());
    VectorOperations::Cast(context, *cells, *cast, cells->size());
    FlatVector::SetSize(*cast, cells->size());
    cells = std::move(cast);
}

void ResultCells::RefuseAltered(const ny_result_column &column) const {
    optional_idx row;
    if (column.type.kind == NY_DATE) row = FindCell<int32_t>(*cells, [](int32_t day) { return IsInfinite(day); });
    if (column.type.kind == NY_UNIXTIME_MICROS) {
        bool nanoseconds = column.fit == NY_FIT_CHECKED;
        row = FindCell<int64_t>(*cells, [=](int64_t time) { return IsInfinite(time) || (nanoseconds && time % 1000); });
    }
    if (row.IsValid())
        throw ConversionException("column %s: %s cannot be stored, since Nyala's dates and times are finite and count "
                                  "whole microseconds",
                                  column.name, cells->GetValue(row.GetIndex()).ToString());
}

ny_vector ResultCells::ViewFixed(ny_physical physical) {
    cells->Flatten();
    const auto count = static_cast<uint32_t>(cells->size());
    const ValidityMask &mask = FlatVector::Validity(*cells);
    data_ptr_t values = FlatVector::GetDataMutable(*cells);
    bool has_nulls = !mask.CheckAllValid(count);
    size_t width = ny_physical_width(physical);
    for (uint32_t row = 0; has_nulls && row < count; row++)
        if (!mask.RowIsValid(row)) memset(values + row * width, 0, width);
    return {physical, count, has_nulls, mask.GetData(), values};
}

void ResultCells::PackStrings(const Vector &source, idx_t count) {
    UnifiedVectorFormat format;
    source.ToUnifiedFormat(format);
    const string_t *strings = format.GetData<string_t>();
    offsets.resize(count + 1);
    size_t size = 0;
    for (idx_t row = 0; row < count; row++) {
        idx_t at = format.sel->get_index(row);
        if (format.validity.RowIsValid(at)) {
            size += strings[at].GetSize();
        } else {
            validity.resize(ny_bitmap_words(count), ~uint64_t{0});
            ny_bit_clear(validity.data(), row);
        }
        offsets[row + 1] = static_cast<uint32_t>(size);
    }
    if (size > UINT32_MAX) throw OutOfRangeException("%d rows of one column hold more than 4 GiB of text", count);

    bytes = make_unsafe_uniq_array_uninitialized<uint8_t>(size + string_t::INLINE_LENGTH);
    uint8_t *out = bytes.get();
    const uint32_t *starts = offsets.data();
    for (idx_t row = 0; row < count; row++) {
        const string_t &cell = strings[format.sel->get_index(row)];
        uint32_t cell_size = starts[row + 1] - starts[row];
        if (cell_size > string_t::INLINE_LENGTH) memcpy(out + starts[row], cell.GetData(), cell_size);
        else if (cell_size) memcpy(out + starts[row], cell.GetPrefix(), string_t::INLINE_LENGTH);
    }
}

} // namespace nyala
