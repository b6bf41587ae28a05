target_link_libraries(sql_testing PUBLIC duckdb::tpch duckdb::headers)
