# What `make install` and `make package` deliver: the binary, the manual and the licence notices.
include(GNUInstallDirs)

set(notices ${PROJECT_BINARY_DIR}/copyright)
get_directory_property(duckdb_folder DIRECTORY src/sql DEFINITION DUCKDB_DIR)
set(duckdb_license ${duckdb_folder}/LICENSE)
get_directory_property(uplot_folder DIRECTORY src/web DEFINITION UPLOT_DIR)
add_custom_target(notices
    COMMAND python3 ${PROJECT_SOURCE_DIR}/packaging/notices.py ${CARGO} ${duckdb_license} ${uplot_folder}/LICENSE
            ${notices}
    COMMENT "Collecting the licence notices"
    VERBATIM)

install(TARGETS nyala)
# Kudu's own packages have these names in bin and sbin.
foreach(name kudu-master kudu-tserver)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links)
    file(CREATE_LINK ../../bin/nyala ${PROJECT_BINARY_DIR}/links/${name} SYMBOLIC)
    install(FILES ${PROJECT_BINARY_DIR}/links/${name} DESTINATION lib/nyala)
endforeach()
install(FILES ${notices} README.md TYPE DOC)
install(DIRECTORY docs monitoring TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Nyala authors <nyala@localhost>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "column store for tables that keep changing")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Nyala imports CSV, JSON Lines and Parquet files, changes rows durably,\nand answers SQL queries on the present or the past.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
# Besides what the binary links: the libraries that it loads on first use, and the authorities for a JWKS or Ranger.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "tzdata, libcurl4, libsasl2-modules-gssapi-mit, ca-certificates")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS krb5-user)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
include(CPack)
