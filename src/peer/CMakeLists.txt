nyala_layer(peer USES runtime PACKAGES libxxhash)
