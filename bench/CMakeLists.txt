# The programs that run.py drives. They are built only on request, as the target bench_programs.
pkg_check_modules(jansson REQUIRED QUIET IMPORTED_TARGET GLOBAL jansson)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

add_library(bench_serve STATIC serve.c)
target_link_libraries(bench_serve PUBLIC ny_base PkgConfig::jansson)

add_executable(bench_duckdb duckdb_side.c)
target_link_libraries(bench_duckdb PRIVATE bench_serve duckdb::headers duckdb::tpch)

add_executable(bench_nyala nyala_side.c)
target_link_libraries(bench_nyala PRIVATE bench_serve ny_sql)

add_library(bench_rows STATIC rows.c)
target_link_libraries(bench_rows PUBLIC bench_serve ny_client m)
foreach(name upserts keys ycsb)
    add_executable(bench_${name} ${name}.c)
    target_link_libraries(bench_${name} PRIVATE bench_rows)
endforeach()

add_executable(bench_big_table big_table.c)
target_link_libraries(bench_big_table PRIVATE bench_serve ny_client)

add_executable(bench_big_cluster big_cluster.c puppets.c)
target_link_libraries(bench_big_cluster PRIVATE bench_serve ny_cluster)
target_link_options(bench_big_cluster PRIVATE LINKER:--wrap=ny_master_step)

add_executable(bench_bandwidth bandwidth.c)
target_link_libraries(bench_bandwidth PRIVATE bench_serve)

add_custom_target(bench_programs DEPENDS nyala nyala_faults bench_bandwidth bench_duckdb bench_nyala bench_upserts)
add_dependencies(bench_programs bench_big_table bench_big_cluster bench_keys bench_ycsb)
if(TARGET nyala_python)
    add_dependencies(bench_programs nyala_python)
endif()
