target_compile_definitions(${library} ${scope} NY_DOCS="${PROJECT_SOURCE_DIR}/docs")
