nyala_layer(library USES sql client catalog column runtime os base)
target_include_directories(ny_library PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(ny_library PRIVATE NY_VERSION="${PROJECT_VERSION}")
if(NYALA_FUZZ) # That build has no query engine.
    return()
endif()

# Only nyala_* is exported, so that a process can hold another DuckDB beside this one. The library is never unloaded,
# because its threads may outlive a dlclose.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(nyala_shared SHARED $<TARGET_OBJECTS:ny_library>)
target_link_libraries(nyala_shared PRIVATE ny_sql)
target_include_directories(nyala_shared INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_options(nyala_shared PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete LINKER:-z,defs)
set_target_properties(nyala_shared PROPERTIES
    OUTPUT_NAME nyala EXPORT_NAME nyala VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
