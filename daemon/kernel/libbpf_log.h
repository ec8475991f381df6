#pragma once

#include <string>

namespace iolens {

/// While one exists, libbpf's warnings on this thread are kept, and they go to the debug log at its
/// end. Users get one line from us instead of a verifier trace.
class LibbpfLog {
  public:
    LibbpfLog();
    LibbpfLog(const LibbpfLog&) = delete;
    ~LibbpfLog();

    /// The verifier's or libbpf's reason, or nothing.
    std::string reason() const;
};

}  // namespace iolens
