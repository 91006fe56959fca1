#include "context_lease.h"
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <map>
#include <mutex>

namespace {

// No pointer to the context is kept: librdmacm may free it whenever it has no user.
struct Held {
  int asyncFd = -1;
  dev_t filesystem = 0;
  ino_t inode = 0;
  unsigned leases = 0;
  bool removed = false;
};

// Contexts are shared by all worker threads.
std::mutex mutex;
std::map<int, Held> heldByCommandFd;

void replaceWithNull(int commandFd, int asyncFd) {
  int null = open("/dev/null", O_RDWR | O_CLOEXEC);
  if (null < 0) return;
  dup3(null, asyncFd, O_CLOEXEC);
  dup3(null, commandFd, O_CLOEXEC);
  close(null);
}

// Returns true if the entry is no longer needed.
bool release(int commandFd, const Held& held) {
  if (held.leases > 0) return false;
  struct stat file;
  bool stillOpen = fstat(commandFd, &file) == 0 && file.st_dev == held.filesystem && file.st_ino == held.inode;
  if (!stillOpen) return true;
  if (!held.removed && file.st_nlink > 0) return false;
  replaceWithNull(commandFd, held.asyncFd);
  return true;
}

}  // namespace

bool deviceIsGone(ibv_context* context) {
  struct stat file;
  return fstat(context->cmd_fd, &file) == 0 && file.st_nlink == 0;
}

ContextLease::ContextLease(ibv_context* context) : commandFd_(context->cmd_fd) {
  std::lock_guard lock(mutex);
  Held& held = heldByCommandFd[commandFd_];
  struct stat file;
  if (held.leases == 0 && fstat(commandFd_, &file) == 0) held = {context->async_fd, file.st_dev, file.st_ino};
  held.leases++;
}

ContextLease::~ContextLease() {
  std::lock_guard lock(mutex);
  Held& held = heldByCommandFd[commandFd_];
  held.leases--;
  if (release(commandFd_, held)) heldByCommandFd.erase(commandFd_);
}

void ContextLease::markRemoved() {
  std::lock_guard lock(mutex);
  heldByCommandFd[commandFd_].removed = true;
}

void ContextLease::releaseRemovedDevices() {
  std::lock_guard lock(mutex);
  for (auto entry = heldByCommandFd.begin(); entry != heldByCommandFd.end();)
    entry = release(entry->first, entry->second) ? heldByCommandFd.erase(entry) : std::next(entry);
}
