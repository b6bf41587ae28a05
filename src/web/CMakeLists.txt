nyala_layer(web USES client service rpc cluster node catalog disk column runtime os base PACKAGES libmicrohttpd zlib jansson)
