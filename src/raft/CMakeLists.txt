# The layer is the Rust crate in core/. Its archive is named by a hash of its sources, so all build folders share one.
set(crate ${CMAKE_CURRENT_SOURCE_DIR}/core)
file(GLOB sources CONFIGURE_DEPENDS ${crate}/Cargo.toml ${crate}/Cargo.lock ${crate}/src/*.rs)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})

set(hashes ${CMAKE_SYSTEM_PROCESSOR})
foreach(source IN LISTS sources)
    file(SHA256 ${source} hash)
    string(APPEND hashes ${hash})
endforeach()
string(SHA256 hash ${hashes})
string(SUBSTRING ${hash} 0 16 hash)
set(archive ${NYALA_CACHE_DIR}/raft/libnyala_raft-${hash}.a)

find_program(CARGO cargo HINTS $ENV{HOME}/.cargo/bin REQUIRED)
add_custom_target(raft_core
    COMMAND ${CMAKE_COMMAND} -DCARGO=${CARGO} -DCRATE=${crate} -DARCHIVE=${archive}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/BuildCore.cmake
    BYPRODUCTS ${CMAKE_CURRENT_BINARY_DIR}/libnyala_raft.a
    COMMENT "Checking the Raft core"
    VERBATIM)

add_library(ny_raft INTERFACE)
add_dependencies(ny_raft raft_core)
target_link_libraries(ny_raft INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/libnyala_raft.a ny_base Threads::Threads
                      ${CMAKE_DL_LIBS} m)
