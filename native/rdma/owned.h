#pragma once
#include <memory>

template <auto destroy>
struct Destroyer {
  template <typename T>
  void operator()(T* object) const {
    destroy(object);
  }
};

// Owns a C object. Members of this type are destroyed last to first, which is how teardown order is kept.
template <typename T, auto destroy>
using Owned = std::unique_ptr<T, Destroyer<destroy>>;
