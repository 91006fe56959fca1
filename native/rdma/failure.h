#pragma once
#include <cerrno>

// A call that failed. addon.cc turns it into a JavaScript error, and src/rdma/error-messages.ts writes the message.
struct Failure {
  const char* call;
  int number;
};

// rdma_* calls return -1 and set errno.
inline void checkErrno(const char* call, int result) {
  if (result != 0) throw Failure{call, errno};
}

// ibv_* calls return the error, though some providers negate it or return -1.
inline void checkResult(const char* call, int result) {
  if (result != 0) throw Failure{call, result == -1 ? errno : result < 0 ? -result : result};
}

template <typename T>
T* checkPointer(const char* call, T* result) {
  if (!result) throw Failure{call, errno};
  return result;
}

inline void require(const char* what, bool condition) {
  if (!condition) throw Failure{what, EINVAL};
}
