#include "gid_table.h"
#include <algorithm>
#include <cerrno>
#include <cstring>

namespace {

constexpr size_t kMostGids = 1 << 15;

bool sameGid(const ibv_gid& one, const ibv_gid& other) { return std::memcmp(one.raw, other.raw, sizeof one.raw) == 0; }

template <typename Test>
bool hasEntry(const std::vector<ibv_gid_entry>& table, uint32_t port, Test test) {
  return std::any_of(table.begin(), table.end(), [&](auto& entry) { return entry.port_num == port && test(entry); });
}

}  // namespace

// EINVAL means that there was too little room. Asking a port for the size of its table would be a firmware command.
std::optional<std::vector<ibv_gid_entry>> readGids(ibv_context* context) {
  for (size_t room = 64;; room *= 8) {
    std::vector<ibv_gid_entry> table(room);
    ssize_t count = ibv_query_gid_table(context, table.data(), room, 0);
    if (count == -EINVAL && room < kMostGids) continue;
    if (count < 0) return std::nullopt;
    table.resize(count);
    return table;
  }
}

GidTable::GidTable(ibv_context* context) : context_(context) { refresh(); }

bool GidTable::isRoce(uint32_t port) const {
  auto roce = [](auto& entry) { return entry.gid_type != IBV_GID_TYPE_IB; };
  return hasEntry(now_, port, roce) || hasEntry(before_, port, roce);
}

void GidTable::refresh() {
  if (context_->device->transport_type == IBV_TRANSPORT_IWARP) return;
  before_ = now_;
  now_ = readGids(context_).value_or(before_);
}

GidTable::Fate GidTable::fateOf(const GidUse& use) const {
  if (!isRoce(use.port)) return Fate::kKept;
  auto isUsed = [&](auto& entry) { return use.value ? sameGid(entry.gid, *use.value) : entry.gid_index == use.index; };
  if (!hasEntry(now_, use.port, isUsed)) return Fate::kRemoved;
  auto hasUsedEntryNotIn = [&](auto& table, auto& other) {
    return hasEntry(table, use.port, [&](auto& entry) {
      return isUsed(entry) && !hasEntry(other, use.port, [&](auto& twin) {
        return twin.gid_index == entry.gid_index && sameGid(twin.gid, entry.gid);
      });
    });
  };
  if (!hasUsedEntryNotIn(before_, now_)) return Fate::kKept;
  // An address can have an entry for each RoCE version, and the kernel removes them one at a time.
  return hasUsedEntryNotIn(now_, before_) ? Fate::kMoved : Fate::kRemoved;
}
