nyala_layer(os USES base PACKAGES libuv)
target_link_libraries(ny_os PUBLIC Threads::Threads)
