nyala_layer(base PACKAGES libxxhash)
target_link_libraries(ny_base PUBLIC m)
