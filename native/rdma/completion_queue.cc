#include "completion_queue.h"
#include <algorithm>
#include "failure.h"

namespace {
// Acknowledging takes a mutex, so it is done for many events at once.
constexpr unsigned kEventsPerAcknowledgement = 64;
constexpr uint32_t kEntriesPerPoll = 32;
}  // namespace

CompletionQueue::CompletionQueue(ibv_comp_channel* channel, uint32_t capacity)
    : cq_(checkPointer("ibv_create_cq", ibv_create_cq(channel->context, capacity, this, channel, 0))),
      capacity_(capacity) {
  if (int result = ibv_req_notify_cq(cq_, 0)) {
    ibv_destroy_cq(cq_);
    checkResult("ibv_req_notify_cq", result);
  }
}

CompletionQueue::~CompletionQueue() {
  // Destroying a queue blocks for ever if an event was taken and not acknowledged.
  ibv_ack_cq_events(cq_, unacknowledged_);
  ibv_destroy_cq(cq_);
}

bool CompletionQueue::reserve(uint32_t entries) {
  if (reserved_ + retired_ + entries > capacity_) return false;
  reserved_ += entries;
  return true;
}

// A destroyed queue pair may leave completions behind, so its entries are free only after the next poll.
void CompletionQueue::release(uint32_t entries) {
  reserved_ -= entries;
  retired_ += entries;
}

bool CompletionQueue::rearm() {
  if (++unacknowledged_ == kEventsPerAcknowledgement) {
    ibv_ack_cq_events(cq_, unacknowledged_);
    unacknowledged_ = 0;
  }
  return ibv_req_notify_cq(cq_, 0) == 0;
}

uint32_t CompletionQueue::poll(Completion* out) {
  ibv_wc entries[kEntriesPerPoll];
  uint32_t count = 0;
  while (count < kBatchEntries) {
    int wanted = std::min(kEntriesPerPoll, kBatchEntries - count);
    int polled = ibv_poll_cq(cq_, wanted, entries);
    for (int i = 0; i < polled; i++) {
      const ibv_wc& entry = entries[i];
      Completion& completion = out[count++];
      completion = {uint32_t(entry.wr_id >> 32), uint32_t(entry.wr_id), entry.status, 0, 0, 0, 0};
      // A failed completion has no other valid field.
      if (entry.status != IBV_WC_SUCCESS || !(entry.opcode & IBV_WC_RECV)) continue;
      completion.length = entry.byte_len;
      completion.sourceQueuePair = entry.src_qp;
      completion.sourceLid = entry.slid;
      completion.hasGlobalHeader = (entry.wc_flags & IBV_WC_GRH) != 0;
    }
    if (polled < wanted) break;
  }
  retired_ = 0;
  return count;
}
