/* What a confined engine may run. Statements, table functions and settings are each allowed by name, so whatever a
 * later DuckDB adds is refused. Beneath that, DuckDB's own access to files and the network is off and locked. */
#include "sql/duckdb/confinement.hpp"

#include "duckdb/catalog/catalog.hpp"
#include "duckdb/catalog/catalog_entry/scalar_function_catalog_entry.hpp"
#include "duckdb/catalog/catalog_entry/schema_catalog_entry.hpp"
#include "duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp"
#include "duckdb/parser/statement/create_statement.hpp"
#include "duckdb/parser/statement/drop_statement.hpp"
#include "duckdb/parser/statement/explain_statement.hpp"
#include "duckdb/parser/statement/multi_statement.hpp"
#include "duckdb/parser/statement/prepare_statement.hpp"
#include "duckdb/parser/statement/set_statement.hpp"

namespace nyala {
namespace {

constexpr size_t DEFINITIONS_MAX = 256, DEFINITION_BYTES_MAX = 256 * NY_KIB;

// clang-format off
constexpr const char *TABLE_FUNCTIONS[] = {
    SCAN_FUNCTION, "generate_series", "range", "repeat", "repeat_row", "unnest", "json_each", "json_tree", "summary",
    "query", "query_table", "test_all_types", "icu_calendar_names", "pg_timezone_names", "pragma_collations",
    "pragma_version", "pragma_show", "pragma_table_info", "duckdb_columns", "duckdb_constraints", "duckdb_databases",
    "duckdb_dependencies", "duckdb_functions", "duckdb_indexes", "duckdb_keywords", "duckdb_prepared_statements",
    "duckdb_schemas", "duckdb_sequences", "duckdb_tables", "duckdb_triggers", "duckdb_types", "duckdb_views"};
/* They change only what the session's own queries mean. */
constexpr const char *SETTINGS[] = {
    "TimeZone", "Calendar", STRINGS_AS_BLOBS, "default_order", "default_null_order", "default_collation",
    "integer_division", "ieee_floating_point_ops", "preserve_insertion_order", "explain_output"};
/* The rest compute on their arguments alone. */
constexpr const char *REFUSED_SCALARS[] = {
    "current_setting", "getenv", "write_log", "json_serialize_plan", "json_deserialize_sql"};
// clang-format on

template <size_t COUNT> bool IsAmong(const char *const (&names)[COUNT], const Identifier &name) {
    return std::any_of(names, names + COUNT, [&](const char *listed) { return name == listed; });
}

[[noreturn]] void Refuse(const string &what) {
    throw PermissionException("%s is not allowed in a server's SQL, which cannot reach its files, network or settings",
                              what);
}

void DisarmTableFunction(CatalogEntry &entry) {
    if (entry.type != CatalogType::TABLE_FUNCTION_ENTRY || IsAmong(TABLE_FUNCTIONS, entry.name)) return;
    entry.Cast<TableFunctionCatalogEntry>().functions.ApplyToFunctions([](TableFunction &function) {
        function.bind_replace = nullptr;
        function.bind_operator = nullptr;
        function.bind = [](ClientContext &, TableFunctionBindInput &input, vector<LogicalType> &,
                           vector<Identifier> &) -> unique_ptr<FunctionData> {
            Refuse(input.table_function.GetName().GetIdentifierName() + "()");
        };
    });
}

void DisarmScalar(CatalogEntry &entry) {
    if (entry.type != CatalogType::SCALAR_FUNCTION_ENTRY || !IsAmong(REFUSED_SCALARS, entry.name)) return;
    entry.Cast<ScalarFunctionCatalogEntry>().functions.ApplyToFunctions([](ScalarFunction &function) {
        function.SetBindCallback([](BindScalarFunctionInput &input) -> unique_ptr<FunctionData> {
            Refuse(input.GetBoundFunction().GetName().GetIdentifierName() + "()");
        });
    });
}

void CheckIsQuery(const SQLStatement &statement) {
    if (statement.type == StatementType::SELECT_STATEMENT) return;
    if (statement.type != StatementType::MULTI_STATEMENT) Refuse(StatementTypeToString(statement.type));
    /* A PIVOT, which first makes a type of the values that become its columns. */
    for (const auto &part : statement.Cast<MultiStatement>().statements) {
        bool is_of_type = part->type == StatementType::CREATE_STATEMENT
                              ? part->Cast<CreateStatement>().info->type == CatalogType::TYPE_ENTRY
                              : part->type == StatementType::DROP_STATEMENT &&
                                    part->Cast<DropStatement>().info->type == CatalogType::TYPE_ENTRY;
        if (!is_of_type) CheckIsQuery(*part);
    }
}

string KeyFor(CatalogType type, const Identifier &name) {
    string folded = StringUtil::Lower(name.GetIdentifierName());
    switch (type) {
    case CatalogType::VIEW_ENTRY: return "view " + folded;
    case CatalogType::MACRO_ENTRY: return "macro " + folded;
    case CatalogType::TABLE_MACRO_ENTRY: return "table macro " + folded;
    case CatalogType::PREPARED_STATEMENT: return "statement " + folded;
    default: Refuse("a " + CatalogTypeToString(type));
    }
}

string KeyOf(const SQLStatement &statement) {
    switch (statement.type) {
    case StatementType::CALL_STATEMENT:
    case StatementType::EXECUTE_STATEMENT: return {};
    case StatementType::EXPLAIN_STATEMENT: CheckIsQuery(*statement.Cast<ExplainStatement>().stmt); return {};
    case StatementType::PREPARE_STATEMENT:
        CheckIsQuery(*statement.Cast<PrepareStatement>().statement);
        return KeyFor(CatalogType::PREPARED_STATEMENT, statement.Cast<PrepareStatement>().name);
    case StatementType::CREATE_STATEMENT: {
        const CreateInfo &info = *statement.Cast<CreateStatement>().info;
        return KeyFor(info.type, info.GetQualifiedName().Name());
    }
    case StatementType::DROP_STATEMENT: {
        const DropInfo &info = *statement.Cast<DropStatement>().info;
        return KeyFor(info.type, info.GetQualifiedName().Name());
    }
    case StatementType::SET_STATEMENT: {
        const auto &set = statement.Cast<SetStatement>();
        if (set.scope == SetScope::VARIABLE) Refuse("SET VARIABLE");
        if (!IsAmong(SETTINGS, set.name)) Refuse("setting " + set.name.GetIdentifierName());
        return "setting " + StringUtil::Lower(set.name.GetIdentifierName());
    }
    default: CheckIsQuery(statement); return {};
    }
}

} // namespace

void Confinement::Configure(DBConfig &config) {
    CountUse(config);
    config.SetOptionByName("enable_external_access", Value::BOOLEAN(false));
    for (const char *setting : SETTINGS) config.options.allowed_configs.emplace(setting);
}

void Confinement::Seal() {
    ClientContext &context = *engine.connection->context;
    for (const char *const *sql = options.preamble; sql && *sql; sql++) engine.connection->Query(*sql)->ThrowIfError();
    context.RunFunctionInTransaction([&] {
        for (SchemaCatalogEntry &schema : Catalog::GetSystemCatalog(context).GetSchemas(context)) {
            schema.Scan(CatalogType::TABLE_FUNCTION_ENTRY, DisarmTableFunction);
            schema.Scan(CatalogType::SCALAR_FUNCTION_ENTRY, DisarmScalar);
        }
    });
    engine.connection->Query("SET lock_configuration = true")->ThrowIfError();
}

/* A definition that has been replaced may need a later one. One whose table is gone is left out. */
void Confinement::Restore() {
    vector<const Definition *> left;
    for (const Definition &definition : definitions) left.push_back(&definition);
    for (size_t before = 0; before != left.size();) {
        before = left.size();
        auto runs = [&](const Definition *definition) {
            UseDatabase(engine, definition->database);
            return !engine.connection->Query(definition->sql)->HasError();
        };
        left.erase(std::remove_if(left.begin(), left.end(), runs), left.end());
    }
}

Change Confinement::Vet(const SQLStatement &statement, const ny_result &result) const {
    string key = KeyOf(statement);
    if (key.empty() || statement.type == StatementType::DROP_STATEMENT) return {key, true};
    if (!result.arguments.empty()) throw NotImplementedException("a definition or a setting cannot have parameters");
    size_t count = 1, bytes = result.sql.size();
    for (const Definition &definition : definitions) {
        count += definition.key != key;
        bytes += definition.key != key ? definition.sql.size() : 0;
    }
    if (count > DEFINITIONS_MAX || bytes > DEFINITION_BYTES_MAX)
        throw InvalidInputException("a session keeps at most %d views, macros and prepared statements, of %d KiB in "
                                    "all; drop some",
                                    DEFINITIONS_MAX, DEFINITION_BYTES_MAX / NY_KIB);
    return {key, false,
            statement.type == StatementType::CREATE_STATEMENT &&
                statement.Cast<CreateStatement>().info->on_conflict == OnCreateConflict::IGNORE_ON_CONFLICT};
}

void Confinement::Remember(const Change &change, const ny_result &result) {
    auto found = std::find_if(definitions.begin(), definitions.end(),
                              [&](const Definition &definition) { return definition.key == change.key; });
    if (found != definitions.end() && change.keeps_existing) return;
    if (found != definitions.end()) definitions.erase(found);
    if (!change.drops) definitions.push_back({change.key, result.sql, engine.database_name});
}

} // namespace nyala
