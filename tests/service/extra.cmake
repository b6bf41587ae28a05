target_link_libraries(${library} ${scope} catalog_testing)
