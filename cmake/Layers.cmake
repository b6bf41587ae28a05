# The folders of src/, lowest first. A folder includes only folders before it.
set(NYALA_LAYERS base os runtime column encoding disk segment tablet wal peer raft replica catalog auth node cluster
    rpc service client sql pgwire web library cli)

# nyala_layer(NAME [USES lower layers] [PACKAGES pkg-config names]): the library ny_NAME, of every C file in the folder.
function(nyala_layer name)
    cmake_parse_arguments(ARG "" "" "USES;PACKAGES" ${ARGN})
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
    list(FILTER sources EXCLUDE REGEX "/main\\.c$")
    add_library(ny_${name} STATIC ${sources})
    foreach(lower IN LISTS ARG_USES)
        target_link_libraries(ny_${name} PUBLIC $<TARGET_NAME_IF_EXISTS:ny_${lower}>)
    endforeach()
    foreach(package IN LISTS ARG_PACKAGES)
        pkg_check_modules(${package} REQUIRED QUIET IMPORTED_TARGET GLOBAL ${package})
        target_link_libraries(ny_${name} PUBLIC PkgConfig::${package})
    endforeach()
endfunction()
