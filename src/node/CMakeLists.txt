nyala_layer(node USES catalog replica wal tablet segment disk column runtime os base)
