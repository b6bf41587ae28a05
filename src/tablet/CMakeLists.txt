nyala_layer(tablet USES segment encoding column runtime os base)
