nyala_layer(cluster USES node catalog replica peer wal tablet column runtime os base)
