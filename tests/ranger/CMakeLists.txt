add_executable(ranger_compare compare.c)
target_link_libraries(ranger_compare PRIVATE ny_auth)
set_target_properties(ranger_compare PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
