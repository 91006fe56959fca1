#pragma once
#include <infiniband/verbs.h>
#include <optional>
#include <vector>

// The entries in use on all of a device's ports, or nothing if they cannot be read. The kernel answers from its cache,
// without asking the adapter.
std::optional<std::vector<ibv_gid_entry>> readGids(ibv_context* context);

// The GID that an endpoint sends from. rdma_cm reveals only its value, and a path made by hand gives only its index.
struct GidUse {
  uint32_t port;
  std::optional<ibv_gid> value;
  uint32_t index = 0;
};

// Follows a device's RoCE GIDs. The kernel keeps the index of a removed GID taken for as long as anything uses it, so
// the address would come back at another index. InfiniBand and iWARP do not have this problem.
class GidTable {
 public:
  enum class Fate { kKept, kRemoved, kMoved };

  explicit GidTable(ibv_context* context);
  bool isRoce(uint32_t port) const;
  // Reads the table again. It is left as it was if the device does not answer.
  void refresh();
  // What became of a GID between the last two readings.
  Fate fateOf(const GidUse& use) const;

 private:
  ibv_context* context_;
  std::vector<ibv_gid_entry> before_;
  std::vector<ibv_gid_entry> now_;
};
