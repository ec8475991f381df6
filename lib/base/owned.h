#pragma once

#include <memory>

namespace iolens {

template <auto Release>
struct ReleaseWith {
    void operator()(auto* object) const { Release(object); }
};

/// Owns an object of a C library.
template <typename T, auto Release>
using Owned = std::unique_ptr<T, ReleaseWith<Release>>;

}  // namespace iolens
