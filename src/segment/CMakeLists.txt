nyala_layer(segment USES encoding os)
