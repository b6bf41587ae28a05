nyala_layer(client USES rpc node auth catalog disk column os base)
