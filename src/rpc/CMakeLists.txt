nyala_layer(rpc USES node auth catalog column runtime os base)
target_link_libraries(ny_rpc PUBLIC nyala_messages)
