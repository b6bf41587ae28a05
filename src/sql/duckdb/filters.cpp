/* Turns DuckDB's table filters into Nyala's predicates, wherever the two mean exactly the same. Both compare strings
 * by bytes, hold -0.0 equal to 0.0, and put NaN above infinity. */
#include "sql/duckdb/adapter.hpp"

#include "duckdb/planner/expression/bound_between_expression.hpp"
#include "duckdb/planner/expression/bound_cast_expression.hpp"
#include "duckdb/planner/expression/bound_comparison_expression.hpp"
#include "duckdb/planner/expression/bound_conjunction_expression.hpp"
#include "duckdb/planner/expression/bound_constant_expression.hpp"
#include "duckdb/planner/expression/bound_function_expression.hpp"
#include "duckdb/planner/expression/bound_operator_expression.hpp"
#include "duckdb/planner/filter/expression_filter.hpp"

namespace nyala {
namespace {

bool IsColumn(const Expression &expression) {
    return expression.GetExpressionClass() == ExpressionClass::BOUND_REF;
}

/* Succeeds for the bare column and a constant of its type that is not NULL. */
bool ReadOperands(const Expression &column, const Expression &constant, ny_value &value) {
    if (!IsColumn(column) || constant.GetExpressionClass() != ExpressionClass::BOUND_CONSTANT) return false;
    const Value &given = constant.Cast<BoundConstantExpression>().GetValue();
    if (given.IsNull() || given.type() != column.GetReturnType()) return false;
    value = ToNyalaValue(given);
    return true;
}

/* Reads a comparison as `column operation value`. */
bool ReadComparison(const Expression &expression, ExpressionType &operation, ny_value &value) {
    if (!BoundComparisonExpression::IsComparison(expression)) return false;
    const auto &comparison = expression.Cast<BoundFunctionExpression>();
    const Expression &left = BoundComparisonExpression::Left(comparison);
    const Expression &right = BoundComparisonExpression::Right(comparison);
    operation = expression.GetExpressionType();
    if (ReadOperands(left, right, value)) return true;
    operation = FlipComparisonExpression(operation);
    return ReadOperands(right, left, value);
}

bool Narrow(ny_predicate &range, ExpressionType operation, ny_value value) {
    ny_bound_kind open = NY_PLANTED("sql_open_bound_closed") ? NY_INCLUSIVE : NY_EXCLUSIVE;
    switch (operation) {
    case ExpressionType::COMPARE_EQUAL:
    case ExpressionType::COMPARE_NOT_DISTINCT_FROM: range.lower = range.upper = {NY_INCLUSIVE, value}; return true;
    case ExpressionType::COMPARE_LESSTHAN: range.upper = {open, value}; return true;
    case ExpressionType::COMPARE_LESSTHANOREQUALTO: range.upper = {NY_INCLUSIVE, value}; return true;
    case ExpressionType::COMPARE_GREATERTHAN: range.lower = {NY_EXCLUSIVE, value}; return true;
    case ExpressionType::COMPARE_GREATERTHANOREQUALTO: range.lower = {NY_INCLUSIVE, value}; return true;
    default: return false;
    }
}

bool ReadRange(const Expression &expression, ny_predicate &range) {
    ExpressionType operation;
    ny_value value, upper;
    if (ReadComparison(expression, operation, value)) return Narrow(range, operation, value);
    if (expression.GetExpressionType() != ExpressionType::COMPARE_BETWEEN) return false;
    using Between = BoundBetweenExpression;
    const auto &between = expression.Cast<BoundFunctionExpression>();
    return ReadOperands(Between::Input(between), Between::LowerBound(between), value) &&
           ReadOperands(Between::Input(between), Between::UpperBound(between), upper) &&
           Narrow(range, Between::LowerComparisonType(between), value) &&
           Narrow(range, Between::UpperComparisonType(between), upper);
}

/* Succeeds if the expression says `column IN (values)`, or the opposite if `negated`. */
bool ReadList(const Expression &expression, bool negated, vector<ny_value> &values) {
    ExpressionType type = expression.GetExpressionType(), operation;
    if (ny_value value; ReadComparison(expression, operation, value)) {
        values.push_back(value);
        return operation == (negated ? ExpressionType::COMPARE_NOTEQUAL : ExpressionType::COMPARE_EQUAL);
    }
    if (type == ExpressionType::CONJUNCTION_OR && !negated) {
        for (const auto &child : expression.Cast<BoundConjunctionExpression>().GetChildren())
            if (!ReadList(*child, false, values)) return false;
        return true;
    }
    if (expression.GetExpressionClass() != ExpressionClass::BOUND_OPERATOR) return false;
    const auto &operands = expression.Cast<BoundOperatorExpression>().GetChildren();
    if (type == ExpressionType::OPERATOR_NOT) return ReadList(*operands[0], !negated, values);
    if (type != (negated ? ExpressionType::COMPARE_NOT_IN : ExpressionType::COMPARE_IN)) return false;
    for (idx_t i = 1; i < operands.size(); i++)
        if (!ReadOperands(*operands[0], *operands[i], values.emplace_back())) return false;
    return true;
}

bool ReadNullTest(const Expression &expression, ny_predicate_kind &kind) {
    ExpressionType type = expression.GetExpressionType();
    if (type != ExpressionType::OPERATOR_IS_NULL && type != ExpressionType::OPERATOR_IS_NOT_NULL) return false;
    kind = type == ExpressionType::OPERATOR_IS_NULL ? NY_IS_NULL : NY_IS_NOT_NULL;
    return IsColumn(*expression.Cast<BoundOperatorExpression>().GetChildren()[0]);
}

/* The operand as a TIMESTAMP, if it is a TIMESTAMPTZ constant or a TIMESTAMP column cast to that type. Else NULL. */
unique_ptr<Expression> WithoutZone(const Expression &operand) {
    if (operand.GetReturnType() != LogicalType::TIMESTAMP_TZ) return nullptr;
    if (operand.GetExpressionClass() == ExpressionClass::BOUND_CONSTANT) {
        const Value &instant = operand.Cast<BoundConstantExpression>().GetValue();
        if (instant.IsNull()) return nullptr;
        return make_uniq<BoundConstantExpression>(Value::TIMESTAMP(timestamp_t(instant.GetValueUnsafe<int64_t>())));
    }
    if (!BoundCastExpression::IsCast(operand)) return nullptr;
    const Expression &column = BoundCastExpression::Child(operand.Cast<BoundFunctionExpression>());
    bool is_column = column.GetExpressionClass() == ExpressionClass::BOUND_COLUMN_REF;
    return is_column && column.GetReturnType() == LogicalType::TIMESTAMP ? column.Copy() : nullptr;
}

unique_ptr<Expression> ComparisonWithoutZone(const Expression &filter) {
    using Between = BoundBetweenExpression;
    bool is_between = filter.GetExpressionType() == ExpressionType::COMPARE_BETWEEN;
    if (!is_between && !BoundComparisonExpression::IsComparison(filter)) return nullptr;
    const auto &test = filter.Cast<BoundFunctionExpression>();
    vector<unique_ptr<Expression>> operands;
    for (const auto &operand : test.GetChildren())
        if (!operands.emplace_back(WithoutZone(*operand))) return nullptr;
    if (!is_between)
        return BoundComparisonExpression::Create(test.GetExpressionType(), std::move(operands[0]),
                                                 std::move(operands[1]));
    return Between::Create(std::move(operands[0]), std::move(operands[1]), std::move(operands[2]),
                           Between::LowerInclusive(test), Between::UpperInclusive(test));
}

} // namespace

/* For `at > now() - INTERVAL 1 DAY` DuckDB casts every cell, which rules out skipping. In UTC that changes nothing. */
void DropZoneCasts(ClientContext &context, LogicalGet &, FunctionData *, vector<unique_ptr<Expression>> &filters) {
    Value zone;
    if (!context.TryGetCurrentSetting("TimeZone", zone) || zone.ToString() != "UTC") return;
    for (auto &filter : filters)
        if (auto plain = ComparisonWithoutZone(*filter)) filter = std::move(plain);
}

void ScanFilters::Add(idx_t position, const ny_column &column, const TableFilter &filter) {
    const Expression &expression = *ExpressionFilter::GetExpressionFilter(filter, SCAN_FUNCTION).expr;
    AddConjuncts(position, column, expression);
}

void ScanFilters::AddConjuncts(idx_t position, const ny_column &column, const Expression &expression) {
    if (expression.GetExpressionType() == ExpressionType::CONJUNCTION_AND) {
        for (const auto &child : expression.Cast<BoundConjunctionExpression>().GetChildren())
            AddConjuncts(position, column, *child);
    } else if (!Translate(column, expression) && !NY_PLANTED("sql_residual_filter_dropped")) {
        residuals.push_back({position, &expression});
    }
}

/* Adds predicates that the expression implies, and says whether they are all that it asks. */
bool ScanFilters::Translate(const ny_column &column, const Expression &expression) {
    if (expression.GetExpressionType() == ExpressionType::CONJUNCTION_AND) {
        bool whole = true;
        for (const auto &child : expression.Cast<BoundConjunctionExpression>().GetChildren())
            whole &= Translate(column, *child);
        return whole;
    }
    /* Joins and large lists give optional filters: the rows that these reject would be dropped later in the plan. */
    if (auto optional = ExpressionFilter::GetOptionalFilterChild(expression)) return Translate(column, *optional);

    ny_predicate predicate = {};
    predicate.column_id = column.id;
    predicate.kind = NY_IN_RANGE;
    if (!ReadRange(expression, predicate) && !ReadNullTest(expression, predicate.kind))
        return TranslateList(column, expression);
    predicates.push_back(predicate);
    return true;
}

bool ScanFilters::TranslateList(const ny_column &column, const Expression &expression) {
    for (ny_predicate_kind kind : {NY_IN_LIST, NY_NOT_IN_LIST}) {
        vector<ny_value> values;
        if (!ReadList(expression, kind == NY_NOT_IN_LIST, values)) continue;
        lists.push_back(std::move(values));
        predicates.push_back(
            {column.id, kind, {}, {}, lists.back().data(), static_cast<uint32_t>(lists.back().size())});
        return true;
    }
    return false;
}

} // namespace nyala
