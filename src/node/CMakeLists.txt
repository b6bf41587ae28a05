nyala_layer(node USES auth catalog replica wal tablet segment disk column runtime os base)
