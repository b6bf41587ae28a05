nyala_layer(client USES rpc node catalog disk column os base)
