#pragma once
#include <rdma/rdma_cma.h>
#include <sys/socket.h>
#include <atomic>
#include <optional>
#include <string>
#include "context_lease.h"
#include "doorbell.h"
#include "queue_pair.h"

using OwnedId = Owned<rdma_cm_id, rdma_destroy_id>;

// One thing that JavaScript holds by number: a listener, a connection, or a queue pair without rdma_cm.
class Endpoint {
 public:
  Endpoint(uint32_t number, OwnedId id);
  Endpoint(uint32_t number, std::shared_ptr<Device> device);
  ~Endpoint();

  uint32_t number() const { return number_; }
  rdma_cm_id* id() const;
  // Null until an address has tied the endpoint to a device.
  ibv_context* context() const;
  bool isIwarp() const;
  const std::shared_ptr<Device>& device() const { return device_; }
  void setDevice(std::shared_ptr<Device> device) { device_ = std::move(device); }
  // Empty while the endpoint holds no GID.
  std::optional<GidUse> gidInUse() const;
  QueuePair& queuePair() const;
  void createQueuePair(std::shared_ptr<Device> device, const QueuePairShape& shape);

  void bind(sockaddr_storage address);
  void resolveAddress(std::optional<sockaddr_storage> source, sockaddr_storage destination, int timeoutMs);
  void connect(Handshake handshake, std::shared_ptr<Doorbell> doorbell);
  void accept(Handshake handshake);
  // Answers CONNECT_RESPONSE, which comes instead of ESTABLISHED for a queue pair that rdma_cm does not move.
  void establish();
  void setTos(uint8_t tos);
  void join(sockaddr_storage group);
  // Adds the path that a MULTICAST_JOIN gave.
  uint32_t addGroupPath(ibv_ah_attr path);

  void noteEvent(rdma_cm_event_type type);
  void noteFirstPacket();
  // Returns the errno of a connect that failed in the background, and clears it. Returns 0 if there is none.
  int takeConnectError();
  // On iWARP, destroying an id blocks until its connect has an outcome.
  bool isBusy() const { return background_ || awaitingOutcome_; }

 private:
  void leaseContext();
  void keepHandshake(Handshake handshake);
  void makeReady();

  uint32_t number_;
  // Members are destroyed last to first. librdmacm may close the context along with the id, so everything else is
  // destroyed before the id.
  std::optional<ContextLease> lease_;
  OwnedId id_;
  std::shared_ptr<Device> device_;
  std::unique_ptr<QueuePair> queuePair_;
  Handshake handshake_{};
  std::optional<sockaddr_storage> group_;
  std::shared_ptr<std::atomic<int>> background_;
  uint8_t tos_ = 0;
  bool awaitingOutcome_ = false;
  bool handshaken_ = false;
};
