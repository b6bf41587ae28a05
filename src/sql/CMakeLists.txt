include(${PROJECT_SOURCE_DIR}/cmake/DuckDB.cmake)

nyala_layer(sql USES client service catalog column runtime os base PACKAGES zlib jansson)

file(GLOB adapter CONFIGURE_DEPENDS duckdb/*.cpp)
target_sources(ny_sql PRIVATE ${adapter})
target_link_libraries(ny_sql PRIVATE duckdb::headers duckdb::duckdb PUBLIC m)
# C's `{0}` and designated initializers, in the headers that the adapter shares with the rest.
set_source_files_properties(${adapter} PROPERTIES COMPILE_OPTIONS -Wno-missing-field-initializers)
target_link_options(ny_sql INTERFACE -Wl,--wrap=malloc_trim -Wl,--undefined=__wrap_malloc_trim) # See duckdb/heap.c.

# These replace functions for the whole process, so only the program links them, and not the library.
set(json_reader _ZN13duckdb_yyjson16yyjson_read_optsEPcmjPKNS_10yyjson_alcEPNS_15yyjson_read_errE)
add_library(ny_sql_guards OBJECT duckdb/program/json_depth.cpp duckdb/program/new.cpp)
target_compile_definitions(ny_sql_guards PRIVATE NY_JSON_READER="${json_reader}")
target_link_options(ny_sql_guards INTERFACE -Wl,--wrap=${json_reader})
