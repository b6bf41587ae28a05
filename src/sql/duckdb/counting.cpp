#include "sql/duckdb/counting.hpp"

#include "duckdb/optimizer/optimizer_extension.hpp"
#include "duckdb/planner/expression/bound_aggregate_expression.hpp"
#include "duckdb/planner/operator/logical_aggregate.hpp"
#include "duckdb/planner/operator/logical_get.hpp"

namespace nyala {
namespace {

bool ReadsNoColumn(const LogicalOperator &op) {
    if (op.type != LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY || !op.Cast<LogicalAggregate>().groups.empty())
        return false;
    return std::all_of(op.expressions.begin(), op.expressions.end(), [](const unique_ptr<Expression> &expression) {
        if (expression->GetExpressionClass() != ExpressionClass::BOUND_AGGREGATE) return false;
        const auto &call = expression->Cast<BoundAggregateExpression>();
        return call.GetChildren().empty() && !call.GetFilter() && !call.GetOrderBys();
    });
}

/* No projection means all columns to DuckDB, so the scan gives the one that stands for none. */
void DropUnreadColumns(OptimizerExtensionInput &input, unique_ptr<LogicalOperator> &plan) {
    for (auto &child : plan->children) DropUnreadColumns(input, child);
    if (!ReadsNoColumn(*plan) || plan->children[0]->type != LogicalOperatorType::LOGICAL_GET) return;
    auto &get = plan->children[0]->Cast<LogicalGet>();
    if (get.function.GetName() != SCAN_FUNCTION || !get.table_filters.HasFilters() || !get.projection_ids.empty())
        return;
    get.projection_ids.push_back(get.AddColumnId(COLUMN_IDENTIFIER_EMPTY));
}

} // namespace

void CountWithoutColumns(DBConfig &config) {
    OptimizerExtension extension;
    extension.optimize_function = DropUnreadColumns;
    OptimizerExtension::Register(config, std::move(extension));
}

} // namespace nyala
