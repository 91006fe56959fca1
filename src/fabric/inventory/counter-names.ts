export interface CounterKind {
  /** Scripts match this name, so it must not change. */
  name: string;
  label: string;
  unit: "bytes" | "packets" | "events";
  /** Whether an increase is a sign of loss or congestion. */
  trouble: boolean;
  /**
   * One list of counter names for each driver. The value is the sum of the first list that the port has any
   * of.
   */
  sources: (string | RegExp)[][];
}

const traffic = (name: string, label: string, unit: CounterKind["unit"], ...sources: string[][]) => ({
  name,
  label,
  unit,
  trouble: false,
  sources,
});

const trouble = (name: string, label: string, ...sources: CounterKind["sources"]): CounterKind => ({
  name,
  label,
  unit: "events",
  trouble: true,
  sources,
});

/** These count 4-byte words. */
export const wordCounters = ["port_xmit_data", "port_rcv_data", "port_xmit_data_64", "port_rcv_data_64"];

/** Pauses of one priority (PFC) and of the whole link, as mlx5, mlx4, bnxt_en, ice and i40e name them. */
function pauseSources(way: "tx" | "rx"): RegExp[][] {
  return [
    // mlx5 lists only the kind of pause that is turned on. Its three names overlap, so they are not added up.
    [`${way}_prio\\d_pause`],
    [`${way}_global_pause`],
    [`${way}_pause_ctrl_phy`],
    [`${way}_pause_prio_\\d`],
    [`${way}_pause`],
    [`${way}_pfc_ena_frames_pri\\d`, `${way}_pause_frames`],
    [`${way}_priority_\\d_xoff\\.nic`, `link_xoff_${way}\\.nic`],
    [`port\\.${way}_priority_\\d_xoff`, `port\\.link_xoff_${way}`],
  ].map((names) => names.map((name) => new RegExp(`^${name}$`)));
}

/** The standard names come first, then those of mlx5, rxe, bnxt_re, irdma and cxgb4. Patterns are for `ethtool -S`. */
export const counterKinds: CounterKind[] = [
  traffic(
    "sentBytes",
    "bytes sent",
    "bytes",
    // Where a driver has `counters_ext`, the standard counter has only 32 bits.
    ["port_xmit_data_64"],
    ["port_xmit_data"],
    ["tx_bytes"],
    ["ip4OutOctets", "ip6OutOctets"],
  ),
  traffic(
    "receivedBytes",
    "bytes received",
    "bytes",
    ["port_rcv_data_64"],
    ["port_rcv_data"],
    ["rx_bytes"],
    ["ip4InOctets", "ip6InOctets"],
  ),
  traffic(
    "sentPackets",
    "packets sent",
    "packets",
    ["port_xmit_packets"],
    ["port_xmit_packets_64"],
    ["sent_pkts"],
    ["tx_pkts"],
    ["ip4OutPkts", "ip6OutPkts"],
  ),
  traffic(
    "receivedPackets",
    "packets received",
    "packets",
    ["port_rcv_packets"],
    ["port_rcv_packets_64"],
    ["rcvd_pkts"],
    ["rx_pkts"],
    ["ip4InPkts", "ip6InPkts"],
  ),
  trouble(
    "retransmits",
    "retransmits",
    ["local_ack_timeout_err", "roce_adp_retrans"],
    ["completer_retry_err"],
    ["to_retransmits"],
    ["tcpRetransSegs"],
    ["RetransSegs"],
    ["ip4RetransSegs", "ip6RetransSegs"],
  ),
  trouble(
    "naksReceived",
    "NAKs received",
    ["packet_seq_err", "implied_nak_seq_err"],
    ["rcvd_seq_err"],
    ["seq_err_naks_rcvd"],
  ),
  trouble(
    "outOfSequence",
    "arrived out of sequence",
    ["out_of_sequence"],
    ["out_of_seq_request"],
    ["oos_drop_count"],
  ),
  trouble("duplicates", "arrived twice", ["duplicate_request"], ["dup_req"]),
  trouble(
    "retriesExceeded",
    "gave up retrying",
    ["req_transport_retries_exceeded"],
    ["retry_exceeded_err"],
    ["max_retry_exceeded"],
  ),
  trouble("rnrSent", "RNR: no buffer here", ["out_of_buffer"], ["send_rnr_err"]),
  trouble(
    "rnrReceived",
    "RNR: no buffer at the peer",
    ["rnr_nak_retry_err"],
    ["rcvd_rnr_err"],
    ["rnr_naks_rcvd"],
  ),
  trouble(
    "ecnMarks",
    "ECN marks received",
    ["np_ecn_marked_roce_packets"],
    ["rx_ecn_marked_pkts"],
    ["RxECNMrkd"],
  ),
  trouble("congestionNoticesSent", "congestion notices sent", ["np_cnp_sent"], ["tx_cnp_pkts"], ["cnpSent"]),
  trouble(
    "congestionNoticesReceived",
    "congestion notices received",
    ["rp_cnp_handled"],
    ["rx_cnp_pkts"],
    ["cnpHandled"],
  ),
  trouble("pausesSent", "pauses sent", ...pauseSources("tx")),
  trouble("pausesReceived", "pauses received", ...pauseSources("rx")),
  trouble("receiveErrors", "damaged packets received", ["port_rcv_errors"]),
  trouble("sendDiscards", "packets dropped on sending", ["port_xmit_discards"]),
  trouble("linkDowns", "times the link went down", ["link_downed"]),
  trouble("linkRecoveries", "times the link retrained", ["link_error_recovery"]),
  trouble("symbolErrors", "symbol errors on the cable", ["symbol_error"]),
  trouble("sendWaits", "ticks spent waiting to send", ["port_xmit_wait"]),
  trouble("receiveDiscards", "packets dropped on arrival", [/^rx_discards_phy$/]),
];
