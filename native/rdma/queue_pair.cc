#include "queue_pair.h"
#include <algorithm>

namespace {

// No query tells a device's inline limit, so these are tried in turn. Soft-iWARP takes 80.
constexpr uint32_t kInlineSizes[] = {128, 80, 32, 0};
// Code 14 is 1.28 ms. Under rdma_cm the default makes a sender that met no buffer wait 655 ms.
constexpr uint8_t kRnrDelay = 14;

template <typename Request>
void chain(std::vector<Request>& requests) {
  for (size_t i = 1; i < requests.size(); i++) requests[i - 1].next = &requests[i];
}

}  // namespace

QueuePair::QueuePair(uint32_t endpoint, std::shared_ptr<Device> device, rdma_cm_id* id, const QueuePairShape& shape)
    : endpoint_(endpoint),
      id_(id),
      device_(std::move(device)),
      reservation_{device_->reserve(shape.sendDepth + shape.receiveDepth), shape.sendDepth + shape.receiveDepth},
      pd_(checkPointer("ibv_alloc_pd", ibv_alloc_pd(device_->context()))) {
  require("queue depth", std::max(shape.sendDepth, shape.receiveDepth) <= uint32_t(device_->limits().max_qp_wr));
  for (uint32_t inlineBytes : kInlineSizes) {
    ibv_qp_init_attr attributes{};
    attributes.qp_context = reinterpret_cast<void*>(uintptr_t{endpoint});
    attributes.send_cq = attributes.recv_cq = reservation_.queue->get();
    attributes.qp_type = shape.datagram ? IBV_QPT_UD : IBV_QPT_RC;
    attributes.cap = {shape.sendDepth, shape.receiveDepth, 1, 1, inlineBytes};
    if (id) qp_ = rdma_create_qp(id, pd_.get(), &attributes) == 0 ? id->qp : nullptr;
    else qp_ = ibv_create_qp(pd_.get(), &attributes);
    // The provider writes back the size that it granted.
    inlineBytes_ = std::min(inlineBytes, attributes.cap.max_inline_data);
    if (qp_) return;
  }
  throw Failure{"ibv_create_qp", errno};
}

QueuePair::~QueuePair() {
  if (id_) rdma_destroy_qp(id_);
  else ibv_destroy_qp(qp_);
}

void QueuePair::modify(ibv_qp_attr attributes, ibv_qp_state state, int mask) {
  attributes.qp_state = state;
  checkResult("ibv_modify_qp", ibv_modify_qp(qp_, &attributes, IBV_QP_STATE | mask));
}

void QueuePair::initialize(uint8_t port, uint16_t pkeyIndex, uint32_t qkey) {
  bool datagram = qp_->qp_type == IBV_QPT_UD;
  ibv_qp_attr attributes{};
  attributes.port_num = port;
  attributes.pkey_index = pkeyIndex;
  attributes.qkey = qkey;
  // Each region's own flags decide what the peer may really do.
  attributes.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
  modify(attributes, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | (datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS));
  if (!datagram) return;
  modify({}, IBV_QPS_RTR, 0);
  modify({}, IBV_QPS_RTS, IBV_QP_SQ_PSN);
}

void QueuePair::pair(const Pairing& pairing) {
  const ibv_device_attr& limits = device_->limits();
  ibv_qp_attr attributes{};
  attributes.ah_attr = pairing.path;
  attributes.path_mtu = pairing.mtu;
  attributes.dest_qp_num = pairing.remoteNumber;
  attributes.rq_psn = pairing.remotePsn;
  attributes.max_dest_rd_atomic = std::min<int>(pairing.responderResources, limits.max_qp_rd_atom);
  attributes.min_rnr_timer = kRnrDelay;
  modify(attributes, IBV_QPS_RTR,
         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
             IBV_QP_MIN_RNR_TIMER);
  noteGid(pairing.path);
  attributes.sq_psn = pairing.localPsn;
  attributes.timeout = pairing.ackTimeout;
  attributes.retry_cnt = pairing.retryCount;
  attributes.rnr_retry = pairing.rnrRetryCount;
  attributes.max_rd_atomic = std::min<int>(pairing.initiatorDepth, limits.max_qp_init_rd_atom);
  modify(attributes, IBV_QPS_RTS,
         IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

void QueuePair::follow(rdma_cm_id* id, ibv_qp_state state, const Handshake& ours) {
  ibv_qp_attr attributes{};
  int mask = 0;
  attributes.qp_state = state;
  checkErrno("rdma_init_qp_attr", rdma_init_qp_attr(id, &attributes, &mask));
  attributes.min_rnr_timer = kRnrDelay;
  attributes.retry_cnt = ours.retryCount;
  attributes.rnr_retry = ours.rnrRetryCount;
  attributes.max_rd_atomic = std::min(attributes.max_rd_atomic, ours.initiatorDepth);
  attributes.max_dest_rd_atomic = std::min(attributes.max_dest_rd_atomic, ours.responderResources);
  modify(attributes, state, mask);
}

// This only affects speed, so it does not matter if the device refuses.
void QueuePair::shortenRnrDelay() {
  ibv_qp_attr attributes{};
  attributes.min_rnr_timer = kRnrDelay;
  ibv_modify_qp(qp_, &attributes, IBV_QP_MIN_RNR_TIMER);
}

uint32_t QueuePair::registerMemory(size_t size, int access) {
  Region region{std::make_shared<Pages>(size), nullptr};
  region.mr.reset(checkPointer(
      "ibv_reg_mr", ibv_reg_mr(pd_.get(), region.pages->data(), size, unsigned(access | IBV_ACCESS_LOCAL_WRITE))));
  regions_.emplace(nextRegion_, std::move(region));
  return nextRegion_++;
}

const Region& QueuePair::region(uint32_t key) const {
  auto found = regions_.find(key);
  require("memory region", found != regions_.end());
  return found->second;
}

void QueuePair::addReadSink(uint32_t key) {
  const Pages& pages = *region(key).pages;
  ibv_mr* sink = ibv_reg_mr(pd_.get(), pages.data(), pages.size(), IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
  regions_.at(key).readSink.reset(checkPointer("ibv_reg_mr", sink));
}

// A failure must be reported, because the caller is about to trust that the peer is locked out.
void QueuePair::deregister(uint32_t key) {
  require("memory region", regions_.count(key) > 0);
  for (auto* mr : {&regions_.at(key).readSink, &regions_.at(key).mr}) {
    if (*mr) checkResult("ibv_dereg_mr", ibv_dereg_mr(mr->get()));
    static_cast<void>(mr->release());
  }
  regions_.erase(key);
}

void QueuePair::noteGid(const ibv_ah_attr& path) {
  if (path.is_global) gidInUse_ = GidUse{path.port_num, std::nullopt, path.grh.sgid_index};
}

uint32_t QueuePair::addPath(ibv_ah_attr path) {
  paths_.emplace_back(checkPointer("ibv_create_ah", ibv_create_ah(pd_.get(), &path)));
  noteGid(path);
  return uint32_t(paths_.size() - 1);
}

// Inline data is copied by the CPU with no protection check, so bounds are checked here.
ibv_sge QueuePair::locate(const Work& work) const {
  const Region& local = region(work.region);
  require("memory range", uint64_t{work.offset} + work.length <= local.pages->size());
  const auto& mr = work.operation == kRead && local.readSink ? local.readSink : local.mr;
  return {reinterpret_cast<uintptr_t>(local.pages->data() + work.offset), work.length, mr->lkey};
}

void QueuePair::describeSend(const Work& work, ibv_send_wr& request) const {
  request.opcode = work.operation == kRead    ? IBV_WR_RDMA_READ
                   : work.operation == kWrite ? IBV_WR_RDMA_WRITE
                                              : IBV_WR_SEND;
  if (work.signalled) request.send_flags |= IBV_SEND_SIGNALED;
  if (work.operation != kRead && work.length > 0 && work.length <= inlineBytes_)
    request.send_flags |= IBV_SEND_INLINE;
  if (qp_->qp_type == IBV_QPT_UD) {
    require("datagram", work.operation == kSend && work.datagram.path < paths_.size());
    request.wr.ud = {paths_[work.datagram.path].get(), work.datagram.queuePair, work.datagram.key};
  } else if (work.operation != kSend) {
    request.wr.rdma = {uint64_t{work.remote.addressHigh} << 32 | work.remote.addressLow, work.remote.key};
  }
}

void QueuePair::post(const Work* work, uint32_t count) {
  pieces_.resize(count);
  receives_.clear();
  sends_.clear();
  for (uint32_t i = 0; i < count; i++) {
    pieces_[i] = locate(work[i]);
    // Endpoint numbers are not reused, so a late completion cannot be taken for a newer connection's.
    uint64_t id = uint64_t{endpoint_} << 32 | work[i].tag;
    if (work[i].operation == kReceive) {
      receives_.push_back({id, nullptr, &pieces_[i], 1});
      continue;
    }
    ibv_send_wr& request = sends_.emplace_back();
    request.wr_id = id;
    request.sg_list = &pieces_[i];
    // Some adapters treat a scatter/gather entry of length 0 as 2 GiB, but a READ on iWARP must have exactly one entry.
    bool iwarp = qp_->context->device->transport_type == IBV_TRANSPORT_IWARP;
    request.num_sge = work[i].length > 0 || (iwarp && work[i].operation == kRead) ? 1 : 0;
    describeSend(work[i], request);
  }
  chain(receives_);
  chain(sends_);
  ibv_recv_wr* badReceive;
  ibv_send_wr* badSend;
  if (!receives_.empty()) checkResult("ibv_post_recv", ibv_post_recv(qp_, receives_.data(), &badReceive));
  if (!sends_.empty()) checkResult("ibv_post_send", ibv_post_send(qp_, sends_.data(), &badSend));
}
