#include "reactor.h"
#include <cstring>
#include <vector>

namespace {

// The channel is level-triggered, so any remaining events wake the loop again after other work has had a turn.
constexpr int kCmEventsPerWake = 16;

// Endpoint numbers are unique across worker threads, because the threads share each context's async events.
std::atomic<uint32_t> lastEndpoint{0};

uint32_t numberOf(rdma_cm_id* id) { return uint32_t(reinterpret_cast<uintptr_t>(id->context)); }

}  // namespace

Reactor::Reactor(uv_loop_t* loop, Listener& listener, Completion* completions)
    : loop_(loop),
      listener_(listener),
      completions_(completions),
      doorbell_(std::make_shared<Doorbell>()),
      doorbellPoller_(loop, doorbell_->fd(), [this](bool) { onDoorbell(); }) {}

Reactor::~Reactor() {
  while (!endpoints_.empty()) close(endpoints_.begin()->first);
  if (abandoned_.empty()) return;
  // A thread may still be using these ids. They are left to the kernel, but the loop must not see them again.
  for (auto& [number, endpoint] : abandoned_) endpoint.release()->device()->unwatch();
  static_cast<void>(channel_.release());
}

template <typename Source>
Endpoint& Reactor::add(Source source) {
  uint32_t number;
  do number = ++lastEndpoint;
  while (number == 0 || endpoints_.count(number) || abandoned_.count(number));
  return *endpoints_.emplace(number, std::make_unique<Endpoint>(number, std::move(source))).first->second;
}

Endpoint& Reactor::createId(bool datagram) {
  if (!channelPoller_) {
    channel_.reset(checkPointer("rdma_create_event_channel", rdma_create_event_channel()));
    channelPoller_.emplace(loop_, channel_->fd, [this](bool) { onCmEvents(); });
  }
  rdma_cm_id* id;
  checkErrno("rdma_create_id", rdma_create_id(channel_.get(), &id, nullptr, datagram ? RDMA_PS_UDP : RDMA_PS_TCP));
  return add(OwnedId(id));
}

Endpoint& Reactor::openDevice(const std::string& name) {
  OwnedContext owned = ::openDevice(name.c_str());
  ibv_context* context = owned.get();
  return add(share(context, std::move(owned)));
}

Endpoint& Reactor::endpoint(uint32_t number) {
  auto found = endpoints_.find(number);
  if (found == endpoints_.end()) throw Failure{"endpoint", EBADF};
  return *found->second;
}

std::shared_ptr<Device> Reactor::share(ibv_context* context, OwnedContext owned) {
  for (auto entry = devices_.begin(); entry != devices_.end();)
    entry = entry->second.expired() ? devices_.erase(entry) : std::next(entry);
  if (auto found = devices_.find(context); found != devices_.end()) return found->second.lock();
  auto device = std::make_shared<Device>(context, std::move(owned));
  std::weak_ptr<Device> weak = device;
  device->watch(
      loop_, [this, weak](bool healthy) { onCompletionEvent(weak, healthy); },
      [this, weak](bool healthy) { onAsyncEvent(weak, healthy); });
  devices_[context] = weak;
  return device;
}

// An id holds its GID from the moment that it is tied to a device, with or without a queue pair.
void Reactor::watchGid(Endpoint& endpoint) {
  if (endpoint.context() && !endpoint.isIwarp()) endpoint.setDevice(share(endpoint.context(), nullptr));
}

void Reactor::bind(Endpoint& endpoint, sockaddr_storage address) {
  endpoint.bind(address);
  watchGid(endpoint);
}

// The address may be added again at any moment, so every endpoint is destroyed before JavaScript hears of the first.
void Reactor::releaseLostGids() {
  for (auto& [context, weak] : devices_) {
    if (auto device = weak.lock()) device->gids().refresh();
  }
  std::vector<Event> events;
  for (auto& [number, endpoint] : endpoints_) {
    std::optional<GidUse> use = endpoint->device() ? endpoint->gidInUse() : std::nullopt;
    GidTable::Fate fate = use ? endpoint->device()->gids().fateOf(*use) : GidTable::Fate::kKept;
    if (fate == GidTable::Fate::kKept) continue;
    events.push_back({number, fate == GidTable::Fate::kMoved ? "GID_MOVED" : "GID_REMOVED"});
  }
  for (const Event& event : events) close(event.endpoint);
  for (const Event& event : events) listener_.onEvent(event);
}

void Reactor::createQueuePair(Endpoint& endpoint, const QueuePairShape& shape) {
  require("device", endpoint.context() != nullptr);
  endpoint.createQueuePair(share(endpoint.context(), nullptr), shape);
}

void Reactor::close(uint32_t number) {
  auto node = endpoints_.extract(number);
  if (node && node.mapped()->isBusy()) abandoned_.insert(std::move(node));
}

std::optional<Event> Reactor::takeCmEvent() {
  rdma_cm_event* taken;
  errno = 0;
  if (rdma_get_cm_event(channel_.get(), &taken) != 0) return std::nullopt;
  int libraryErrno = errno;
  // Destroying an id blocks for ever on an unacknowledged event, so each event is acknowledged before this returns.
  Owned<rdma_cm_event, rdma_ack_cm_event> source(taken);
  bool isRequest = source->event == RDMA_CM_EVENT_CONNECT_REQUEST;
  Event event{numberOf(isRequest ? source->listen_id : source->id),
              rdma_event_str(source->event) + std::strlen("RDMA_CM_EVENT_"), source->status};
  event.libraryErrno = libraryErrno;
  if (source->id->ps == RDMA_PS_TCP) {
    const rdma_conn_param& offer = source->param.conn;
    if (offer.private_data) event.privateData.assign(static_cast<const char*>(offer.private_data), offer.private_data_len);
    event.initiatorDepth = offer.initiator_depth;
    event.responderResources = offer.responder_resources;
  }
  if (isRequest) {
    Endpoint& request = add(OwnedId(source->id));
    event.request = request.number();
    try {
      watchGid(request);
    } catch (const Failure&) {
      // Accepting the request will fail in the same way, and report it.
    }
    return event;
  }
  for (Endpoints* table : {&endpoints_, &abandoned_}) {
    auto found = table->find(event.endpoint);
    if (found == table->end()) continue;
    found->second->noteEvent(source->event);
    event.softIwarp = found->second->device() && found->second->device()->isSoftIwarp();
  }
  bool isJoin = source->event == RDMA_CM_EVENT_MULTICAST_JOIN;
  try {
    if (isJoin) {
      event.path = endpoint(event.endpoint).addGroupPath(source->param.ud.ah_attr);
      event.queuePair = source->param.ud.qp_num;
      event.qkey = source->param.ud.qkey;
    } else if (source->event == RDMA_CM_EVENT_CONNECT_RESPONSE) {
      endpoint(event.endpoint).establish();
      event.type = "ESTABLISHED";
    } else if (source->event == RDMA_CM_EVENT_ADDR_RESOLVED) {
      watchGid(endpoint(event.endpoint));
    }
  } catch (const Failure& failure) {
    event = {event.endpoint, isJoin ? "MULTICAST_ERROR" : "CONNECT_ERROR", -failure.number};
  }
  return event;
}

void Reactor::onCmEvents() {
  for (int i = 0; i < kCmEventsPerWake; i++) {
    std::optional<Event> event = takeCmEvent();
    if (!event) return;
    auto abandoned = abandoned_.find(event->endpoint);
    if (abandoned == abandoned_.end()) deliver(*event);
    else if (!abandoned->second->isBusy()) abandoned_.erase(abandoned);
  }
}

// Events and completions have no order between them, so data that arrived before a disconnect is delivered first.
void Reactor::deliver(const Event& event) {
  auto found = endpoints_.find(event.endpoint);
  if (found == endpoints_.end()) return close(event.request);
  if (event.type == "DISCONNECTED" || event.type == "QP_ERROR") drain(std::weak_ptr(found->second->device()));
  listener_.onEvent(event);
}

void Reactor::drain(const std::weak_ptr<Device>& weak) {
  for (size_t index = 0;; index++) {
    uint32_t count = 0;
    {
      auto device = weak.lock();
      if (!device || index >= device->queueCount()) return;
      if (auto queue = device->queue(index)) count = queue->poll(completions_);
    }
    if (count > 0) listener_.onCompletions(count);
  }
}

void Reactor::onCompletionEvent(const std::weak_ptr<Device>& weak, bool healthy) {
  // Polling needs no system call, but taking the event and re-arming do. Polling first lets a reply leave sooner.
  drain(weak);
  if (auto device = weak.lock()) healthy = healthy && device->takeCompletionEvent();
  // Whatever completed before the queue was armed raises no event.
  drain(weak);
  if (!healthy) failDevice(weak, "DEVICE_FATAL");
}

void Reactor::onAsyncEvent(const std::weak_ptr<Device>& weak, bool healthy) {
  std::optional<Device::AsyncEvent> event;
  if (auto device = weak.lock()) event = device->takeAsyncEvent();
  if (!healthy || (event && (event->type == IBV_EVENT_DEVICE_FATAL || event->type == IBV_EVENT_CQ_ERR)))
    return failDevice(weak, "DEVICE_FATAL");
  if (event && event->type == IBV_EVENT_GID_CHANGE) {
    // Worker threads share librdmacm's contexts, and only one of them reads each event.
    doorbell_->ringOthers();
    return releaseLostGids();
  }
  if (!event || !endpoints_.count(event->endpoint)) return;
  if (event->type == IBV_EVENT_COMM_EST) endpoint(event->endpoint).noteFirstPacket();
  else deliver({event->endpoint, "QP_ERROR", event->type});
}

void Reactor::failDevice(const std::weak_ptr<Device>& weak, const char* type) {
  std::vector<uint32_t> affected;
  if (auto device = weak.lock()) {
    // A broken fd stays readable, and an abandoned endpoint may keep the device for a while.
    device->unwatch();
    devices_.erase(device->context());
    for (auto& [number, endpoint] : endpoints_) {
      if (endpoint->device() == device) affected.push_back(number);
    }
  }
  for (uint32_t number : affected) deliver({number, type});
}

void Reactor::noticeRemovedDevices() { doorbell_->ring(); }

void Reactor::onDoorbell() {
  doorbell_->answer();
  for (auto entry = abandoned_.begin(); entry != abandoned_.end();) {
    entry->second->takeConnectError();
    entry = entry->second->isBusy() ? std::next(entry) : abandoned_.erase(entry);
  }
  std::vector<Event> events;
  for (auto& [number, endpoint] : endpoints_) {
    if (int error = endpoint->takeConnectError()) events.push_back({number, "CONNECT_ERROR", -error});
    else if (endpoint->context() && deviceIsGone(endpoint->context())) events.push_back({number, "DEVICE_REMOVAL"});
  }
  for (const Event& event : events) deliver(event);
  releaseLostGids();
  ContextLease::releaseRemovedDevices();
}
