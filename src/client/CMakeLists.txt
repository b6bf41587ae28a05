nyala_layer(client USES node catalog column os base)
