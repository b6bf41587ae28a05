# What `make install` and `make package` deliver: the command, the library, what a system needs to run them, the
# manual and the licence notices.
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
install(DIRECTORY docs examples monitoring TYPE DOC)

set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set(made ${PROJECT_BINARY_DIR}/packaging)
file(MAKE_DIRECTORY ${made})

if(TARGET nyala_shared)
    include(CMakePackageConfigHelpers)
    set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/nyala)
    file(RELATIVE_PATH PKGCONFIG_TO_PREFIX /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
    string(REGEX REPLACE "/$" "" PKGCONFIG_TO_PREFIX ${PKGCONFIG_TO_PREFIX})
    configure_file(${packaging}/nyala.pc.in ${made}/nyala.pc @ONLY)
    write_basic_package_version_file(${made}/nyala-config-version.cmake COMPATIBILITY AnyNewerVersion)
    install(TARGETS nyala_shared EXPORT nyala LIBRARY COMPONENT library)
    install(EXPORT nyala NAMESPACE nyala:: FILE nyala-config.cmake DESTINATION ${cmake_folder} COMPONENT library)
    install(FILES ${made}/nyala-config-version.cmake DESTINATION ${cmake_folder} COMPONENT library)
    install(FILES ${made}/nyala.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT library)
    install(FILES include/nyala.h TYPE INCLUDE COMPONENT library)
endif()

add_custom_command(OUTPUT ${made}/nyala.1.gz
    COMMAND nyala help --man > ${made}/nyala.1
    COMMAND gzip -9 --force --no-name ${made}/nyala.1
    DEPENDS nyala
    COMMENT "Writing the man page")
add_custom_target(installable DEPENDS nyala nyala_shared notices ${made}/nyala.1.gz)
install(FILES ${made}/nyala.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${packaging}/completion/nyala.bash DESTINATION share/bash-completion/completions RENAME nyala)
install(FILES ${packaging}/completion/nyala.fish DESTINATION share/fish/vendor_completions.d)
# Debian's zsh looks in the first under /usr, and every zsh in the second under /usr/local.
foreach(folder vendor-completions site-functions)
    install(FILES ${packaging}/completion/_nyala DESTINATION share/zsh/${folder})
endforeach()

# systemd finds the program in /usr/local/bin or /usr/bin. After an @, the second word is the name that it runs under.
function(nyala_unit name UNIT_DESCRIPTION UNIT_COMMAND UNIT_VARIABLE UNIT_EXAMPLE)
    configure_file(${packaging}/systemd/unit.service.in ${made}/${name}.service @ONLY)
    install(FILES ${made}/${name}.service DESTINATION lib/systemd/system)
endfunction()
nyala_unit(nyala "Nyala server" "nyala serve /var/lib/nyala/db" NYALA_OPTIONS "--memory-limit 4GiB")
nyala_unit(nyala-master "Nyala master" "@nyala kudu-master --fs_wal_dir=/var/lib/nyala/master"
           NYALA_MASTER_OPTIONS --flagfile=/etc/nyala/master.flags)
nyala_unit(nyala-tserver "Nyala tablet server" "@nyala kudu-tserver --fs_wal_dir=/var/lib/nyala/tserver"
           NYALA_TSERVER_OPTIONS --flagfile=/etc/nyala/tserver.flags)
install(FILES ${packaging}/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME nyala.conf)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Nyala authors <nyala@localhost>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "column store for tables that keep changing")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Nyala imports CSV, JSON Lines and Parquet files, changes rows durably,\nand answers SQL queries on the present or the past.\nThis package has the command, the server and the C library.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
# Besides what the binary links: the libraries that it loads on first use, and the authorities for a JWKS or Ranger.
# passwd makes the user that the units run as.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "tzdata, libcurl4, libsasl2-modules-gssapi-mit, ca-certificates, passwd")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS krb5-user)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${packaging}/debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
include(CPack)
