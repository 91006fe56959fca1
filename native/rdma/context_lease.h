#pragma once
#include <infiniband/verbs.h>

// Marks one of librdmacm's device contexts as in use.
//
// librdmacm keeps a context open after its last user has gone, and has no call to close it. The kernel
// cannot finish removing an rxe or siw device while any context is open, so `rdma link del` would hang
// for as long as this process lives. Once a removed device has no lease, its descriptors are therefore
// pointed at /dev/null: the kernel lets go, and librdmacm still has something to close.
class ContextLease {
 public:
  explicit ContextLease(ibv_context* context);
  ~ContextLease();
  ContextLease(const ContextLease&) = delete;
  ContextLease& operator=(const ContextLease&) = delete;

  void markRemoved();
  static void releaseRemovedDevices();

 private:
  int commandFd_;
};

bool deviceIsGone(ibv_context* context);
