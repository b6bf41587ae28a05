nyala_layer(tablet USES segment disk encoding column runtime os base)
