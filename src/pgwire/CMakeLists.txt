nyala_layer(pgwire USES sql client service auth column runtime os base)
target_compile_definitions(ny_pgwire PRIVATE NY_VERSION="${PROJECT_VERSION}")
