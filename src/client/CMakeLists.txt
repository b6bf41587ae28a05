nyala_layer(client USES rpc node auth catalog tablet disk column os base)
