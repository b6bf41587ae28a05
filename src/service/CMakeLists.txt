nyala_layer(service USES rpc cluster node catalog disk column runtime os base PACKAGES jansson)
target_compile_definitions(ny_service PRIVATE NY_VERSION="${PROJECT_VERSION}")
