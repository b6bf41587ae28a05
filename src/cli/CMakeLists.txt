nyala_layer(cli USES base os runtime column encoding node client sql PACKAGES libedit jansson)
target_compile_definitions(ny_cli PRIVATE NY_VERSION="${PROJECT_VERSION}")
target_link_libraries(ny_cli PUBLIC Threads::Threads)

add_executable(nyala main.c)
target_link_libraries(nyala PRIVATE ny_cli)
