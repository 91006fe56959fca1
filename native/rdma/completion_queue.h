#pragma once
#include <infiniband/verbs.h>
#include "batch.h"

// A completion queue shared by as many queue pairs as it has room for. An overrun would ruin it for
// all of them, so each reserves an entry for every work request that it can have outstanding.
class CompletionQueue {
 public:
  CompletionQueue(ibv_comp_channel* channel, uint32_t capacity);
  ~CompletionQueue();
  CompletionQueue(const CompletionQueue&) = delete;
  CompletionQueue& operator=(const CompletionQueue&) = delete;

  ibv_cq* get() const { return cq_; }
  bool reserve(uint32_t entries);
  void release(uint32_t entries);

  // Accounts for an event taken from the channel, and asks for the next one.
  bool rearm();
  // Empties the queue into `out`, which has room for kBatchEntries.
  uint32_t poll(Completion* out);

 private:
  ibv_cq* cq_;
  uint32_t capacity_;
  uint32_t reserved_ = 0;
  uint32_t retired_ = 0;
  unsigned unacknowledged_ = 0;
};
