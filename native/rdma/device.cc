#include "device.h"
#include <sys/resource.h>
#include <algorithm>
#include <cmath>
#include <cstring>

namespace {
// Adapters pin their completion queues. Below this memlock limit, each queue pair gets a queue of just the size that it
// needs.
constexpr double kMemlockForSharedQueues = 4 << 20;

// Soft-iWARP's provider takes the mmap offset 0x90000 to mean failure. The kernel hands out the lowest free
// offset, so from about the 64th queue pair on none could be made. An unused queue this large covers the spot.
constexpr uint32_t kSoftIwarpVendor = 0x626d74;
constexpr int kPlaceholderEntries = 32768;
}  // namespace

double memlockBytes() {
  rlimit limit{};
  checkErrno("getrlimit", getrlimit(RLIMIT_MEMLOCK, &limit));
  return limit.rlim_cur == RLIM_INFINITY ? INFINITY : double(limit.rlim_cur);
}

OwnedContext openDevice(const char* name) {
  Owned<ibv_device*, ibv_free_device_list> list(checkPointer("ibv_get_device_list", ibv_get_device_list(nullptr)));
  for (ibv_device** device = list.get(); *device; device++) {
    if (std::strcmp(ibv_get_device_name(*device), name) == 0)
      return OwnedContext(checkPointer("ibv_open_device", ibv_open_device(*device)));
  }
  throw Failure{"ibv_open_device", ENODEV};
}

Device::Device(ibv_context* context, OwnedContext owned) : owned_(std::move(owned)), context_(context), gids_(context) {
  checkResult("ibv_query_device", ibv_query_device(context, &limits_));
  channel_.reset(checkPointer("ibv_create_comp_channel", ibv_create_comp_channel(context)));
  if (isSoftIwarp()) placeholder_.reset(ibv_create_cq(context, kPlaceholderEntries, nullptr, nullptr, 0));
}

bool Device::isSoftIwarp() const { return limits_.vendor_id == kSoftIwarpVendor; }

void Device::watch(uv_loop_t* loop, Poller::Callback onCompletion, Poller::Callback onAsyncEvent) {
  completionPoller_.emplace(loop, channel_->fd, std::move(onCompletion));
  asyncPoller_.emplace(loop, context_->async_fd, std::move(onAsyncEvent));
}

void Device::unwatch() {
  completionPoller_.reset();
  asyncPoller_.reset();
}

// Soft-iWARP cannot resize a queue, so when one is full another is created on the same channel.
std::shared_ptr<CompletionQueue> Device::reserve(uint32_t entries) {
  uint32_t largest = std::min<uint32_t>(kBatchEntries, limits_.max_cqe);
  require("queue depth", entries <= largest);
  for (auto& weak : queues_) {
    auto queue = weak.lock();
    if (queue && queue->reserve(entries)) return queue;
  }
  auto queue = std::make_shared<CompletionQueue>(channel_.get(),
                                                 memlockBytes() < kMemlockForSharedQueues ? entries : largest);
  queue->reserve(entries);
  auto vacant = std::find_if(queues_.begin(), queues_.end(), [](auto& weak) { return weak.expired(); });
  if (vacant == queues_.end()) queues_.push_back(queue);
  else *vacant = queue;
  return queue;
}

bool Device::takeCompletionEvent() {
  ibv_cq* cq;
  void* queue;
  if (ibv_get_cq_event(channel_.get(), &cq, &queue) != 0) return errno == EAGAIN || errno == EINTR;
  return static_cast<CompletionQueue*>(queue)->rearm();
}

std::optional<Device::AsyncEvent> Device::takeAsyncEvent() {
  ibv_async_event event;
  if (ibv_get_async_event(context_, &event) != 0) {
    if (errno == EAGAIN || errno == EINTR) return std::nullopt;
    return AsyncEvent{IBV_EVENT_DEVICE_FATAL, 0};
  }
  AsyncEvent copy{event.event_type, 0};
  if (copy.type == IBV_EVENT_QP_FATAL || copy.type == IBV_EVENT_QP_REQ_ERR ||
      copy.type == IBV_EVENT_QP_ACCESS_ERR || copy.type == IBV_EVENT_COMM_EST)
    copy.endpoint = uint32_t(reinterpret_cast<uintptr_t>(event.element.qp->qp_context));
  ibv_ack_async_event(&event);
  return copy;
}
