nyala_layer(wal USES disk)
