#pragma once
#include <map>
#include <string>
#include <unordered_map>
#include "endpoint.h"

// A copy of an event that has been acknowledged, so its endpoint may be closed at once.
struct Event {
  uint32_t endpoint;
  std::string type;
  int status = 0;
  std::string privateData = {};
  uint32_t request = 0;  // the new endpoint of a CONNECT_REQUEST
  uint8_t initiatorDepth = 0;
  uint8_t responderResources = 0;
  uint32_t path = 0;  // with the next two, where to send after a MULTICAST_JOIN
  uint32_t queuePair = 0;
  uint32_t qkey = 0;
  int libraryErrno = 0;  // what librdmacm left in errno while it made the event
  bool softIwarp = false;
};

// Owns every endpoint of one event loop, and turns their readable fds into calls of the Listener.
// A listener may close anything, so no pointer or strong reference is held across a call to it.
class Reactor {
 public:
  struct Listener {
    virtual ~Listener() = default;
    virtual void onEvent(const Event& event) = 0;
    virtual void onCompletions(uint32_t count) = 0;
  };

  Reactor(uv_loop_t* loop, Listener& listener, Completion* completions);
  ~Reactor();

  Endpoint& createId(bool datagram);
  Endpoint& openDevice(const std::string& name);
  Endpoint& endpoint(uint32_t number);
  void bind(Endpoint& endpoint, sockaddr_storage address);
  void createQueuePair(Endpoint& endpoint, const QueuePairShape& shape);
  void connect(Endpoint& endpoint, Handshake handshake) { endpoint.connect(std::move(handshake), doorbell_); }
  void close(uint32_t number);
  // Call this when a device file has disappeared. rdma_cm itself notifies only the ids that are bound to the device.
  void noticeRemovedDevices();

 private:
  using Endpoints = std::unordered_map<uint32_t, std::unique_ptr<Endpoint>>;

  template <typename Source>
  Endpoint& add(Source source);
  std::shared_ptr<Device> share(ibv_context* context, OwnedContext owned);
  void watchGid(Endpoint& endpoint);
  void releaseLostGids();
  std::optional<Event> takeCmEvent();
  void onCmEvents();
  void onCompletionEvent(const std::weak_ptr<Device>& device, bool healthy);
  void onAsyncEvent(const std::weak_ptr<Device>& device, bool healthy);
  void onDoorbell();
  void drain(const std::weak_ptr<Device>& device);
  void deliver(const Event& event);
  void failDevice(const std::weak_ptr<Device>& device, const char* type);

  uv_loop_t* loop_;
  Listener& listener_;
  Completion* completions_;
  std::shared_ptr<Doorbell> doorbell_;
  Poller doorbellPoller_;
  Owned<rdma_event_channel, rdma_destroy_event_channel> channel_;
  std::optional<Poller> channelPoller_;
  std::map<ibv_context*, std::weak_ptr<Device>> devices_;
  Endpoints endpoints_;
  // Endpoints that JavaScript has closed, but that cannot be destroyed yet without blocking.
  Endpoints abandoned_;
};
