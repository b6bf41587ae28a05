nyala_layer(cli USES base os runtime column encoding disk node service client sql pgwire web PACKAGES libedit jansson)
target_compile_definitions(ny_cli PRIVATE NY_VERSION="${PROJECT_VERSION}")
target_link_libraries(ny_cli PUBLIC Threads::Threads)

add_executable(nyala main.c)
target_link_libraries(nyala PRIVATE ny_cli ny_sql_guards)

# Under these names the program is one of Kudu's two servers.
add_custom_command(TARGET nyala POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink nyala $<TARGET_FILE_DIR:nyala>/kudu-master
    COMMAND ${CMAKE_COMMAND} -E create_symlink nyala $<TARGET_FILE_DIR:nyala>/kudu-tserver)
