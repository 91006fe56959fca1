#pragma once
#include <sys/mman.h>
#include <cstddef>
#include <cstdint>
#include "failure.h"

// Zeroed, page-aligned memory outside V8's heap. It has pages to itself because registering memory hides whole pages
// from fork(). JavaScript's Buffer and the memory region share ownership, so neither can outlive it.
class Pages {
 public:
  explicit Pages(size_t size) : size_(size) {
    void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) throw Failure{"mmap", errno};
    data_ = static_cast<uint8_t*>(mapped);
  }
  ~Pages() { munmap(data_, size_); }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  uint8_t* data() const { return data_; }
  size_t size() const { return size_; }

  // Gives the memory back now instead of at the next garbage collection. It reads as zeros afterwards.
  void discard() { madvise(data_, size_, MADV_DONTNEED); }

 private:
  uint8_t* data_;
  size_t size_;
};
