#pragma once
#include <rdma/rdma_cma.h>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>
#include "device.h"
#include "pages.h"

struct QueuePairShape {
  bool datagram;
  uint32_t sendDepth;
  uint32_t receiveDepth;
  // rdma_cm lets the other side choose our retry counts, and programs that leave them at 0 are common.
  bool ownRetries;
};

struct Handshake {
  std::string privateData;
  uint8_t retryCount;
  uint8_t rnrRetryCount;
  uint8_t initiatorDepth;
  uint8_t responderResources;
};

// What rdma_cm would otherwise have agreed with the other end.
struct Pairing {
  ibv_ah_attr path;
  uint32_t remoteNumber;
  uint32_t remotePsn;
  uint32_t localPsn;
  ibv_mtu mtu;
  uint8_t ackTimeout;
  uint8_t retryCount;
  uint8_t rnrRetryCount;
  uint8_t initiatorDepth;
  uint8_t responderResources;
};

struct Region {
  std::shared_ptr<Pages> pages;
  Owned<ibv_mr, ibv_dereg_mr> mr;
  // A second registration of the same pages, which READs use if it exists.
  Owned<ibv_mr, ibv_dereg_mr> readSink = nullptr;
};

// A queue pair with a protection domain of its own, so that its peer can reach no other's memory.
class QueuePair {
 public:
  // With an id, rdma_cm moves the queue pair through its states. Without one, the methods below do that.
  QueuePair(uint32_t endpoint, std::shared_ptr<Device> device, rdma_cm_id* id, const QueuePairShape& shape);
  ~QueuePair();

  uint32_t number() const { return qp_->qp_num; }
  void initialize(uint8_t port, uint16_t pkeyIndex, uint32_t qkey);
  void pair(const Pairing& pairing);
  // Moves to `state` with the attributes that rdma_cm agreed, but keeps our own retry counts and READ limits.
  void follow(rdma_cm_id* id, ibv_qp_state state, const Handshake& ours);
  void shortenRnrDelay();

  uint32_t registerMemory(size_t size, int access);
  const Region& region(uint32_t key) const;
  // Registers the region again with remote write, under a key that only READ requests carry.
  void addReadSink(uint32_t key);
  void deregister(uint32_t key);
  // The pages of this region are given back as soon as the queue pair is destroyed.
  void discardOnClose(uint32_t key) { scratch_.pages = region(key).pages; }

  uint32_t addPath(ibv_ah_attr path);
  void clearPaths() { paths_.clear(); }
  // The GID of the paths that were given to `pair` or `addPath`.
  const std::optional<GidUse>& gidInUse() const { return gidInUse_; }

  // Posts all receives, then all the rest, each kind in one call.
  void post(const Work* work, uint32_t count);

 private:
  struct Reservation {
    std::shared_ptr<CompletionQueue> queue;
    uint32_t entries;
    ~Reservation() { queue->release(entries); }
  };
  struct Scratch {
    std::shared_ptr<Pages> pages;
    ~Scratch() {
      if (pages) pages->discard();
    }
  };

  void modify(ibv_qp_attr attributes, ibv_qp_state state, int mask);
  void noteGid(const ibv_ah_attr& path);
  ibv_sge locate(const Work& work) const;
  void describeSend(const Work& work, ibv_send_wr& request) const;

  uint32_t endpoint_;
  rdma_cm_id* id_;
  std::shared_ptr<Device> device_;
  Reservation reservation_;
  Owned<ibv_pd, ibv_dealloc_pd> pd_;
  Scratch scratch_;
  std::unordered_map<uint32_t, Region> regions_;
  std::vector<Owned<ibv_ah, ibv_destroy_ah>> paths_;
  std::optional<GidUse> gidInUse_;
  ibv_qp* qp_ = nullptr;
  uint32_t inlineBytes_ = 0;
  uint32_t nextRegion_ = 1;
  std::vector<ibv_sge> pieces_;
  std::vector<ibv_recv_wr> receives_;
  std::vector<ibv_send_wr> sends_;
};
