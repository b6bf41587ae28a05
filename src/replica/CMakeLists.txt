nyala_layer(replica USES tablet wal peer raft runtime column os base)
