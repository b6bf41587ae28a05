nyala_layer(catalog USES column)
