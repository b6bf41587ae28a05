# The library nyala_messages: what protobuf-c makes of proto/NAME.proto, included as "proto/NAME.pb-c.h".
pkg_check_modules(libprotobuf-c REQUIRED QUIET IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB protos CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/proto/*.proto)
list(TRANSFORM protos REPLACE "(.+)\\.proto$" "${generated}/\\1.pb-c.c" OUTPUT_VARIABLE message_sources)
list(TRANSFORM protos REPLACE "(.+)\\.proto$" "${generated}/\\1.pb-c.h" OUTPUT_VARIABLE message_headers)
add_custom_command(OUTPUT ${message_sources} ${message_headers}
    COMMAND ${PROTOC_C} --c_out=${generated} ${protos}
    DEPENDS ${protos}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMENT "Generating the protocol's messages"
    VERBATIM)

add_library(nyala_messages STATIC ${message_sources})
target_include_directories(nyala_messages SYSTEM PUBLIC ${generated})
target_link_libraries(nyala_messages PUBLIC PkgConfig::libprotobuf-c)
