# Alert rules for Prometheus, over the metrics of /prometheus.
groups:
  - name: nyala
    rules:
      - alert: NyalaServerDown
        expr: up{job="nyala"} == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: "Start it again. Other servers replace its replicas after five minutes, if enough are left."

      - alert: NyalaNoLeadingMaster
        expr: absent(nyala_master_num_raft_leaders == 1)
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No master leads"
          description: "Tables cannot be opened or changed until a majority of the masters is back."

      - alert: NyalaTabletsUnavailable
        expr: max(nyala_master_tablets_unavailable) > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} tablets have no leader or no majority"
          description: "Bring back the servers that hold them. `nyala cluster status` names the tables."

      - alert: NyalaTabletsUnderReplicated
        expr: max(nyala_master_tablets_under_replicated) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} tablets have too few replicas"
          description: "Repair needs a live server with room that does not hold the tablet yet."

      - alert: NyalaReplicasFailed
        expr: nyala_tablets_num_failed > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} replicas have failed on {{ $labels.instance }}"
          description: "Its page /tablets gives the causes."

      - alert: NyalaDirectoryFailed
        expr: nyala_directory_is_failed == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.directory }} has failed on {{ $labels.instance }}"
          description: "Replace the disk, and restart the server."

      - alert: NyalaDirectoryFull
        expr: nyala_directory_is_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.directory }} is full on {{ $labels.instance }}"
          description: "Writes to its tablets are refused. Free space, drop data or shorten history."

      - alert: NyalaDirectoryFillingUp
        expr: >-
          predict_linear(nyala_directory_space_available_bytes[1h], 4 * 3600) < 0
          and nyala_directory_space_available_bytes / nyala_directory_volume_bytes < 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.directory }} on {{ $labels.instance }} will be full within four hours"
          description: "Free space, drop data or shorten history."

      - alert: NyalaSlowLogDisk
        expr: histogram_quantile(0.9, rate(nyala_directory_log_sync_latency_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Log syncs take {{ $value | humanizeDuration }} in {{ $labels.directory }} on {{ $labels.instance }}"
          description: "Every write waits for them. Check the disk, and what else uses it."

      - alert: NyalaOverloaded
        expr: rate(nyala_rpcs_queue_overflow_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} answers {{ $value | humanize }} calls a second as too busy"
          description: "Clients retry, but more arrives than it can store. Spread the load, or add memory, disks or servers."

      - alert: NyalaQueriesNotAdmitted
        expr: increase(nyala_sql_queries_rejected_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Queries on {{ $labels.instance }} fail after waiting for memory"
          description: "Spread the clients over more servers, or raise --sql_memory_limit_bytes."

      - alert: NyalaMergeDebt
        expr: sum by (instance, table) (nyala_tablet_merge_debt_bytes) > 10 * 2^30
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} owes {{ $value | humanize1024 }}B of merges on {{ $labels.instance }}"
          description: "Writes and lookups slow down until merges catch up. Write less or in key order, or run `nyala compact`."

      - alert: NyalaReplicaLag
        expr: max by (table) (nyala_tablet_replica_lag_entries) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A replica of {{ $labels.table }} lacks {{ $value }} log entries"
          description: "Its server is down, slow or full."

      - alert: NyalaConsumerLag
        expr: max by (table, consumer) (nyala_consumer_lag_seconds) > 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer }} is {{ $value | humanizeDuration }} behind on {{ $labels.table }}"
          description: "It keeps history from expiring. Start it again, or drop it."

      - alert: NyalaClockSkew
        expr: abs(nyala_wall_clock_seconds - timestamp(nyala_wall_clock_seconds)) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.instance }} differs from Prometheus's by {{ $value | humanizeDuration }}"
          description: "A server refuses snapshots that are over ten seconds ahead of its clock. Set the clocks."

      - alert: NyalaTooManyTablets
        expr: nyala_tablets_num_running > 10000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds {{ $value }} replicas"
          description: "Use fewer partitions, or add servers."

      - alert: NyalaHostMemoryLow
        expr: nyala_host_memory_used_bytes / nyala_host_memory_total_bytes > 0.95
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The machine of {{ $labels.instance }} has little memory left"
          description: "Lower the server's memory limit, or move other programs away."
