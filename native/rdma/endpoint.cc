#include "endpoint.h"
#include <algorithm>
#include <system_error>
#include <thread>
#include "address.h"

namespace {

constexpr int kStillConnecting = -1;

sockaddr* generic(sockaddr_storage& address) { return reinterpret_cast<sockaddr*>(&address); }

rdma_conn_param parametersOf(const Handshake& handshake, uint32_t queuePair) {
  rdma_conn_param parameters{};
  parameters.qp_num = queuePair;
  parameters.private_data = handshake.privateData.empty() ? nullptr : handshake.privateData.data();
  parameters.private_data_len = uint8_t(handshake.privateData.size());
  parameters.retry_count = handshake.retryCount;
  parameters.rnr_retry_count = handshake.rnrRetryCount;
  parameters.initiator_depth = handshake.initiatorDepth;
  parameters.responder_resources = handshake.responderResources;
  return parameters;
}

}  // namespace

Endpoint::Endpoint(uint32_t number, OwnedId id) : number_(number), id_(std::move(id)) {
  id_->context = reinterpret_cast<void*>(uintptr_t{number});
  leaseContext();
}

Endpoint::Endpoint(uint32_t number, std::shared_ptr<Device> device) : number_(number), device_(std::move(device)) {}

Endpoint::~Endpoint() {
  // A queue pair that is still attached to a group cannot be destroyed.
  if (group_) rdma_leave_multicast(id_.get(), generic(*group_));
  if (handshaken_) rdma_disconnect(id_.get());
}

rdma_cm_id* Endpoint::id() const {
  require("rdma_cm id", id_ != nullptr);
  return id_.get();
}

ibv_context* Endpoint::context() const { return id_ ? id_->verbs : device_->context(); }

bool Endpoint::isIwarp() const { return context() && context()->device->transport_type == IBV_TRANSPORT_IWARP; }

std::optional<GidUse> Endpoint::gidInUse() const {
  if (id_) return GidUse{id_->port_num, gidOfAddress(rdma_get_local_addr(id_.get()))};
  return queuePair_ ? queuePair_->gidInUse() : std::nullopt;
}

QueuePair& Endpoint::queuePair() const {
  require("queue pair", queuePair_ != nullptr);
  return *queuePair_;
}

void Endpoint::createQueuePair(std::shared_ptr<Device> device, const QueuePairShape& shape) {
  require("queue pair", queuePair_ == nullptr);
  device_ = std::move(device);
  bool movedHere = id_ && shape.ownRetries && !isIwarp();
  queuePair_ = std::make_unique<QueuePair>(number_, device_, movedHere ? nullptr : id_.get(), shape);
  if (movedHere) queuePair_->follow(id(), IBV_QPS_INIT, handshake_);
}

void Endpoint::leaseContext() {
  if (!lease_ && id_->verbs) lease_.emplace(id_->verbs);
}

void Endpoint::bind(sockaddr_storage address) {
  checkErrno("rdma_bind_addr", rdma_bind_addr(id(), generic(address)));
  leaseContext();
}

void Endpoint::resolveAddress(std::optional<sockaddr_storage> source, sockaddr_storage destination, int timeoutMs) {
  checkErrno("rdma_resolve_addr",
             rdma_resolve_addr(id(), source ? generic(*source) : nullptr, generic(destination), timeoutMs));
}

void Endpoint::keepHandshake(Handshake handshake) {
  require("handshake", id_ && queuePair_ && !handshaken_ && handshake.privateData.size() <= UINT8_MAX);
  const ibv_device_attr& limits = device_->limits();
  handshake.initiatorDepth = std::min<int>(handshake.initiatorDepth, limits.max_qp_init_rd_atom);
  handshake.responderResources = std::min<int>(handshake.responderResources, limits.max_qp_rd_atom);
  handshake_ = std::move(handshake);
}

// The queue pair goes through INIT again, because only now is it known whether the other side may READ.
void Endpoint::makeReady() {
  for (ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) queuePair().follow(id(), state, handshake_);
}

void Endpoint::connect(Handshake handshake, std::shared_ptr<Doorbell> doorbell) {
  keepHandshake(std::move(handshake));
  if (!isIwarp()) {
    rdma_conn_param parameters = parametersOf(handshake_, queuePair_->number());
    checkErrno("rdma_connect", rdma_connect(id(), &parameters));
    handshaken_ = true;
    return;
  }
  // Soft-iWARP makes its TCP connection inside this call, which takes minutes if the host is silent.
  // Node's own pool is not used: four silent hosts would stop all file I/O.
  auto result = std::make_shared<std::atomic<int>>(kStillConnecting);
  try {
    std::thread([id = id(), handshake = handshake_, queuePair = queuePair_->number(), result, doorbell] {
      rdma_conn_param parameters = parametersOf(handshake, queuePair);
      *result = rdma_connect(id, &parameters) == 0 ? 0 : errno;
      doorbell->ring();
    }).detach();
  } catch (const std::system_error& error) {
    throw Failure{"pthread_create", error.code().value()};
  }
  background_ = result;
  awaitingOutcome_ = handshaken_ = true;
}

int Endpoint::takeConnectError() {
  if (!background_ || *background_ == kStillConnecting) return 0;
  int error = *background_;
  background_.reset();
  if (error != 0) awaitingOutcome_ = false;
  return error;
}

void Endpoint::accept(Handshake handshake) {
  keepHandshake(std::move(handshake));
  if (!id_->qp) makeReady();
  rdma_conn_param parameters = parametersOf(handshake_, queuePair_->number());
  checkErrno("rdma_accept", rdma_accept(id(), &parameters));
  handshaken_ = true;
}

void Endpoint::establish() {
  makeReady();
  checkErrno("rdma_establish", rdma_establish(id()));
}

void Endpoint::setTos(uint8_t tos) {
  checkErrno("rdma_set_option", rdma_set_option(id(), RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof tos));
  tos_ = tos;
}

// rdma_cm ignores the type of service for multicast. On InfiniBand the group's own traffic class has to stay.
uint32_t Endpoint::addGroupPath(ibv_ah_attr path) {
  QueuePair& member = queuePair();
  if (device_->gids().isRoce(path.port_num)) path.grh.traffic_class = tos_;
  return member.addPath(path);
}

void Endpoint::join(sockaddr_storage group) {
  require("multicast group", queuePair_ && !group_);
  checkErrno("rdma_join_multicast", rdma_join_multicast(id(), generic(group), nullptr));
  group_ = group;
}

void Endpoint::noteEvent(rdma_cm_event_type type) {
  leaseContext();
  if (type != RDMA_CM_EVENT_ADDR_CHANGE) awaitingOutcome_ = false;
  if (type == RDMA_CM_EVENT_DEVICE_REMOVAL && lease_) lease_->markRemoved();
  if (type == RDMA_CM_EVENT_ESTABLISHED && id_->qp && !isIwarp()) queuePair_->shortenRnrDelay();
}

// Called when data arrives before the last packet of the handshake, which may have been lost.
void Endpoint::noteFirstPacket() {
  if (id_ && !isIwarp()) rdma_notify(id_.get(), IBV_EVENT_COMM_EST);
}
