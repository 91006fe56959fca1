#pragma once
#include <cstdint>

// The records that cross to and from JavaScript in shared arrays. src/rdma/endpoint.ts mirrors them.

// The size of a completion queue and of both arrays, so that one call can pass on everything that a queue holds.
constexpr uint32_t kBatchEntries = 2048;

enum Operation : uint32_t { kReceive, kSend, kRead, kWrite };

struct Work {
  uint32_t operation;
  uint32_t signalled;
  uint32_t tag;
  uint32_t region;
  uint32_t offset;
  uint32_t length;
  union {
    struct {
      uint32_t addressLow, addressHigh, key;
    } remote;
    struct {
      uint32_t path, queuePair, key;
    } datagram;
  };
};

struct Completion {
  uint32_t endpoint;
  uint32_t tag;
  uint32_t status;
  uint32_t length;
  uint32_t sourceQueuePair;
  uint32_t sourceLid;
  uint32_t hasGlobalHeader;
};

static_assert(sizeof(Work) == 9 * 4 && sizeof(Completion) == 7 * 4);
