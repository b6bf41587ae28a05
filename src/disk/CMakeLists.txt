nyala_layer(disk USES runtime)
