#pragma once
#include <sys/eventfd.h>
#include <unistd.h>
#include "failure.h"

// Wakes the event loop from any thread. A thread that shares it may safely outlive the loop.
class Doorbell {
 public:
  Doorbell() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (fd_ < 0) throw Failure{"eventfd", errno};
  }
  ~Doorbell() { close(fd_); }
  Doorbell(const Doorbell&) = delete;
  Doorbell& operator=(const Doorbell&) = delete;

  int fd() const { return fd_; }
  void ring() { eventfd_write(fd_, 1); }
  void answer() {
    eventfd_t count;
    eventfd_read(fd_, &count);
  }

 private:
  int fd_;
};
