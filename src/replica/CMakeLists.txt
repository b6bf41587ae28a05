nyala_layer(replica USES tablet wal raft runtime column os base)
