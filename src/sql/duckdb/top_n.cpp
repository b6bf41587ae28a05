#include "sql/duckdb/top_n.hpp"

#include "duckdb/planner/expression/bound_function_expression.hpp"
#include "duckdb/planner/filter/expression_filter.hpp"

extern "C" {
#include "client/scan_shortcuts.h"
}

namespace nyala {

void TopNBound::Adopt(const ny_column &tested, const Expression &expression) {
    auto inner = ExpressionFilter::GetOptionalFilterChild(expression);
    if (state || !inner || inner->GetExpressionClass() != ExpressionClass::BOUND_FUNCTION) return;
    const auto &call = inner->Cast<BoundFunctionExpression>();
    if (call.Function().GetName() != DynamicFilterScalarFun::NAME || !call.BindInfo() ||
        call.GetChildren()[0]->GetExpressionClass() != ExpressionClass::BOUND_REF)
        return;
    const auto &found = call.BindInfo()->Cast<DynamicFilterFunctionData>().filter_data;
    if (!found) return;
    switch (found->comparison_type) {
    case ExpressionType::COMPARE_LESSTHAN:
    case ExpressionType::COMPARE_LESSTHANOREQUALTO:
    case ExpressionType::COMPARE_GREATERTHAN:
    case ExpressionType::COMPARE_GREATERTHANOREQUALTO: break;
    default: return;
    }
    column = &tested;
    state = found;
}

bool TopNBound::WantsHighest() const {
    return state && (state->comparison_type == ExpressionType::COMPARE_GREATERTHAN ||
                     state->comparison_type == ExpressionType::COMPARE_GREATERTHANOREQUALTO);
}

/* It looks ever less often, so the copies stay few however long the bound goes on moving. */
void TopNFollower::BeforeChunk(const TopNBound &bound, ny_table_reader &reader) {
    if (!bound.state || chunks++ < next_look || !bound.state->initialized) return;
    next_look = chunks + chunks / 4;
    Value latest;
    {
        annotated_shared_lock<annotated_shared_mutex> guard(bound.state->lock);
        latest = bound.state->constant;
    }
    if (!copies.empty() && copies.back().value == latest) return;
    Copy &copy = copies.emplace_back(Copy{std::move(latest), {bound.column->id, NY_IN_RANGE}});
    ny_bound &limit = bound.WantsHighest() ? copy.predicate.lower : copy.predicate.upper;
    limit.kind = NY_INCLUSIVE;
    limit.value = ToNyalaValue(copy.value);
    ny_table_reader_may_skip(&reader, &copy.predicate);
}

} // namespace nyala
