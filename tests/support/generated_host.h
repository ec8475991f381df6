#pragma once

#include <random>

#include "lib/profile/profile.h"

namespace iolens::test {

/// Profiles of a made-up database host. Hosts run the same code, so they share their stacks.
class GeneratedHost {
  public:
    /// `size` scales the rows of each profile, which are about 50 for each unit.
    GeneratedHost(Host host, uint32_t seed, int size)
        : host_(std::move(host)), random_(seed), size_(size) {}

    Profile interval(Span span);

  private:
    void add_table(Profile& profile, const std::string& name, const Names& exact_labels, int rows,
                   const std::function<Labels(uint32_t)>& labels_of);

    Host host_;
    std::mt19937 random_;
    int size_;
};

}  // namespace iolens::test
