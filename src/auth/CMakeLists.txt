nyala_layer(auth USES catalog column runtime os base PACKAGES openssl jansson expat krb5 krb5-gssapi libsasl2)
target_link_libraries(ny_auth PUBLIC nyala_messages)
