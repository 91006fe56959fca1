#pragma once
#include <sys/eventfd.h>
#include <unistd.h>
#include <mutex>
#include <set>
#include "failure.h"

// Wakes the event loop from any thread. A thread that shares it may safely outlive the loop.
class Doorbell {
 public:
  Doorbell() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (fd_ < 0) throw Failure{"eventfd", errno};
    std::lock_guard lock(all().mutex);
    all().doorbells.insert(this);
  }
  ~Doorbell() {
    std::lock_guard lock(all().mutex);
    all().doorbells.erase(this);
    close(fd_);
  }
  Doorbell(const Doorbell&) = delete;
  Doorbell& operator=(const Doorbell&) = delete;

  int fd() const { return fd_; }
  void ring() { eventfd_write(fd_, 1); }
  void answer() {
    eventfd_t count;
    eventfd_read(fd_, &count);
  }

  // Wakes the event loops of all other threads.
  void ringOthers() {
    std::lock_guard lock(all().mutex);
    for (Doorbell* doorbell : all().doorbells) {
      if (doorbell != this) doorbell->ring();
    }
  }

 private:
  struct Registry {
    std::mutex mutex;
    std::set<Doorbell*> doorbells;
  };
  // It is never destroyed, because a connecting thread may still hold a doorbell while the process exits.
  static Registry& all() {
    static Registry* registry = new Registry;
    return *registry;
  }

  int fd_;
};
