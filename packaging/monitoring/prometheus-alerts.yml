# Prometheus alert rules for the metrics of `rdma-chatd --metrics`. Name this file under `rule_files`.
# A port that has not been active for a day counts as unused, so its alert ends.
groups:
  - name: rdma-chat
    rules:
      - alert: RdmaPortDown
        expr: rdma_chat_port_active == 0 and max_over_time(rdma_chat_port_active[1d]) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.device }} port {{ $labels.port }} is down."
          description: "It was active within the last day. Check its cable and its switch port."
      - alert: RdmaPortMissing
        expr: >-
          (last_over_time(rdma_chat_port_active[1d]) == 1 unless rdma_chat_port_active)
          and on (job, instance) rdma_chat_info
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.device }} port {{ $labels.port }} has disappeared, or does not give its state."
          description: "Look for adapter or PCIe errors in the kernel log."
      - alert: RdmaPortFlapping
        expr: increase(rdma_chat_port_link_downs_total[12h]) > 2.5
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.device }} port {{ $labels.port }} has gone down three times in twelve hours."
          description: "Reseat or replace its cable."
      - alert: RdmaPortRateDropped
        expr: rdma_chat_port_rate_bytes_per_second < max_over_time(rdma_chat_port_rate_bytes_per_second[1d])
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.device }} port {{ $labels.port }} runs below its earlier rate."
          description: "The link has retrained at a lower speed or width. `rdma-chat fabric ports` shows both."
      - alert: RdmaCableErrors
        expr: >-
          increase(rdma_chat_port_symbol_errors_total[5m]) > 25
          or increase(rdma_chat_port_receive_errors_total[5m]) > 25
          or increase(rdma_chat_port_link_recoveries_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.device }} port {{ $labels.port }} is counting physical errors."
          description: "This usually means a bad cable or transceiver."
      - alert: RdmaPacketLoss
        expr: >-
          rate(rdma_chat_port_naks_received_total[5m]) > 2
          or rate(rdma_chat_port_out_of_sequence_total[5m]) > 2
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.device }} port {{ $labels.port }} sees lost packets."
          description: "The partners of a bad port see them too. `rdma-chat fabric sweep` tells them apart."
      - alert: RdmaRetriesExceeded
        expr: increase(rdma_chat_port_retries_exceeded_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "A connection from {{ $labels.instance }} {{ $labels.device }} port {{ $labels.port }} gave up retrying."
          description: "A job has probably failed. Unless its peer crashed, run `rdma-chat fabric sweep`."
      - alert: RdmaChatPeerDown
        expr: rdma_chat_peer_up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has no link to {{ $labels.peer }}."
          description: "`rdma-chat peers` says why."
      - alert: RdmaChatOnTcp
        expr: rdma_chat_peer_up - rdma_chat_peer_rdma > 0 and max_over_time(rdma_chat_peer_rdma[1d]) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The link from {{ $labels.instance }} to {{ $labels.peer }} has fallen back to TCP."
          description: "It used RDMA within the last day. `rdma-chat peers` says why it does not now."
      - alert: RdmaChatStoreFailing
        expr: rdma_chat_store_failing == 1 or rdma_chat_store_damaged == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The message store of {{ $labels.instance }} is full or damaged."
          description: "`rdma-chat status` says which, and what to do."
