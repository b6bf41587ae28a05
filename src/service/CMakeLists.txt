nyala_layer(service USES rpc node catalog column runtime os base)
