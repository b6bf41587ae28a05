nyala_layer(runtime USES os)
