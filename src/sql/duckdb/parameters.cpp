/* Parameters as DuckDB's values, and what a statement would take and give. */
#include "sql/duckdb/confinement.hpp"

#include "duckdb/planner/planner.hpp"

namespace nyala {
namespace {

/* Each round of working out parameters' types binds the statement again. */
constexpr int INFERENCE_ROUNDS_MAX = 8;

/* 0 for a parameter that has a name. */
uint32_t NumberOf(const Identifier &parameter) {
    return static_cast<uint32_t>(std::min<unsigned long>(strtoul(parameter.c_str(), nullptr, 10), UINT32_MAX));
}

Value ScalarValue(const ny_parameter &parameter) {
    bool is_typed = parameter.kind == NY_PARAMETER_TYPED;
    LogicalType type = is_typed ? ToDuckType(parameter.type) : LogicalType::VARCHAR;
    const ny_value &value = parameter.value;
    if (value.is_null) return is_typed ? Value(type) : Value();
    switch (type.id()) {
    case LogicalTypeId::FLOAT: return Value::FLOAT(value.f32);
    case LogicalTypeId::DOUBLE: return Value::DOUBLE(value.f64);
    case LogicalTypeId::BLOB:
        return Value::BLOB(value.bytes.size ? value.bytes.data : const_data_ptr_cast(""), value.bytes.size);
    case LogicalTypeId::VARCHAR: return {string(value.bytes.data, value.bytes.data + value.bytes.size)};
    default: return IntegerValue(type, value.integer);
    }
}

Value ToValue(ClientContext &context, const ny_parameter &parameter);

Value ListValue(ClientContext &context, const ny_parameter &list) {
    vector<Value> items;
    LogicalType common = LogicalType::SQLNULL;
    for (uint32_t i = 0; i < list.item_count; i++) {
        items.push_back(ToValue(context, list.items[i]));
        if (!LogicalType::TryGetMaxLogicalType(context, LogicalType(common), items.back().type(), common))
            throw InvalidTypeException(items.back().type(), "the items of a list must be of one type");
    }
    for (Value &item : items) item = item.CastAs(context, common);
    return Value::LIST(common, std::move(items));
}

Value ToValue(ClientContext &context, const ny_parameter &parameter) {
    Value value = parameter.kind == NY_PARAMETER_LIST ? ListValue(context, parameter) : ScalarValue(parameter);
    if (!parameter.cast_to) return value;
    LogicalType type = TransformStringToLogicalType(parameter.cast_to, context);
    /* A TIMESTAMP is an instant already, and a cast would read it in the session's time zone. */
    if (type == LogicalType::TIMESTAMP_TZ && value.type() == LogicalType::TIMESTAMP && !value.IsNull())
        return IntegerValue(type, parameter.value.integer);
    return value.CastAs(context, type);
}

bool IsKnown(const LogicalType &type) {
    return type.IsValid() && type.IsComplete() && type.id() != LogicalTypeId::SQLNULL &&
           type.id() != LogicalTypeId::STRING_LITERAL;
}

/* Binds with the arguments so far, and adds a NULL for each parameter whose type that reveals. Binding stops at one
 * whose place says nothing: if there is no other progress, the first that is left, or all if `gives_up`, become text.
 */
void InferArguments(ny_result &result, const SQLStatement &statement, bool gives_up) {
    Planner planner(*result.engine.context);
    planner.parameter_data = result.arguments;
    planner.CreatePlan(statement.Copy());
    size_t known_before = result.arguments.size();
    for (const auto &[name, data] : planner.value_map)
        if (IsKnown(data->return_type)) result.arguments.emplace(name, BoundParameterData(Value(data->return_type)));
    std::map<idx_t, Identifier> left;
    for (const auto &[name, position] : statement.named_param_map)
        if (!result.arguments.count(name)) left.emplace(position, name);
    for (const auto &[position, name] : left)
        if (gives_up || result.arguments.size() == known_before)
            result.arguments.emplace(name, BoundParameterData(Value("")));
}

void DescribeWithParameters(ny_result &result, unique_ptr<SQLStatement> statement) {
    for (int round = 1; result.arguments.size() < statement->named_param_map.size(); round++)
        InferArguments(result, *statement, round == INFERENCE_ROUNDS_MAX);
    Planner planner(*result.engine.context);
    planner.parameter_data = result.arguments;
    planner.CreatePlan(std::move(statement));
    DescribeColumns(result, planner.names, planner.types, planner.properties);
    for (const auto &[name, argument] : result.arguments)
        result.parameters[NumberOf(name)] = DescribeColumn(result, "", argument.GetValue().type());
}

} // namespace

unique_ptr<SQLStatement> ParseOne(ny_result &result) {
    if (result.engine.confinement) result.engine.confinement->CheckLength(result.sql);
    auto statements = result.engine.connection->ExtractStatements(result.sql);
    if (statements.size() != 1) throw ParserException("only one statement can be run at a time");
    return std::move(statements[0]);
}

void TakeArguments(ny_result &result, ny_parameters given, bool typed_only) {
    if (given.count == 0) return;
    ClientContext &context = *result.engine.context;
    vector<std::pair<uint32_t, const ny_parameter *>> used;
    ny_slice sql = {const_data_ptr_cast(result.sql.data()), result.sql.size()};
    bool needs_catalog = false;
    for (ny_sql_token token = ny_sql_token_next(sql, 0); token.kind != NY_TOKEN_END;
         token = ny_sql_token_next(sql, token.offset + token.size)) {
        uint32_t number = ny_sql_token_parameter_number(sql, token);
        if (number == 0 || number > given.count) continue;
        const ny_parameter &parameter = given.items[number - 1];
        if (typed_only && parameter.kind == NY_PARAMETER_UNTYPED && !parameter.cast_to) continue;
        used.emplace_back(number, &parameter);
        needs_catalog |= parameter.cast_to || parameter.kind == NY_PARAMETER_LIST;
    }
    auto convert = [&] {
        for (const auto &[number, parameter] : used) {
            Identifier name(std::to_string(number));
            if (!result.arguments.count(name))
                result.arguments.emplace(name, BoundParameterData(ToValue(context, *parameter)));
        }
    };
    if (needs_catalog) context.RunFunctionInTransaction(convert);
    else convert();
}

void Describe(ny_result &result) {
    ClientContext &context = *result.engine.context;
    auto statement = ParseOne(result);
    if (result.engine.confinement) result.engine.confinement->Vet(*statement, result);
    if (!statement->named_param_map.empty())
        return context.RunFunctionInTransaction([&] { DescribeWithParameters(result, std::move(statement)); });
    StatementSignature signature = context.BindStatement(std::move(statement));
    if (!signature.metadata_deferred)
        return DescribeColumns(result, signature.names, signature.types, signature.properties);
    Start(result); /* The columns of a PIVOT are in its rows. */
    result.stream.reset();
    result.kept.clear();
}

} // namespace nyala
