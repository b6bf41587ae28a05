nyala_layer(peer USES runtime)
