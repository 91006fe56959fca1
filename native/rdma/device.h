#pragma once
#include <infiniband/verbs.h>
#include <memory>
#include <optional>
#include <vector>
#include "completion_queue.h"
#include "gid_table.h"
#include "owned.h"
#include "poller.h"

using OwnedContext = Owned<ibv_context, ibv_close_device>;

// What the queue pairs on one device context share: the completion channel, its queues, async events and GIDs.
class Device {
 public:
  // `owned` is empty for a context that belongs to librdmacm.
  Device(ibv_context* context, OwnedContext owned);
  void watch(uv_loop_t* loop, Poller::Callback onCompletion, Poller::Callback onAsyncEvent);
  void unwatch();

  ibv_context* context() const { return context_; }
  bool isSoftIwarp() const;
  const ibv_device_attr& limits() const { return limits_; }
  GidTable& gids() { return gids_; }

  // Returns a queue in which `entries` are reserved for the caller.
  std::shared_ptr<CompletionQueue> reserve(uint32_t entries);
  // Queues stay at their index, so a caller can walk them while JavaScript adds and drops some.
  size_t queueCount() const { return queues_.size(); }
  std::shared_ptr<CompletionQueue> queue(size_t index) const { return queues_[index].lock(); }

  // Takes one event from the channel and re-arms its queue. False if the device is broken.
  bool takeCompletionEvent();

  struct AsyncEvent {
    ibv_event_type type;
    uint32_t endpoint;  // 0 unless the event is about a queue pair
  };
  // The next event, already acknowledged. A broken device reads as IBV_EVENT_DEVICE_FATAL.
  std::optional<AsyncEvent> takeAsyncEvent();

 private:
  OwnedContext owned_;
  ibv_context* context_;
  ibv_device_attr limits_{};
  GidTable gids_;
  Owned<ibv_comp_channel, ibv_destroy_comp_channel> channel_;
  Owned<ibv_cq, ibv_destroy_cq> placeholder_;
  std::optional<Poller> completionPoller_;
  std::optional<Poller> asyncPoller_;
  std::vector<std::weak_ptr<CompletionQueue>> queues_;
};

OwnedContext openDevice(const char* name);
// Infinity if there is no limit.
double memlockBytes();
