#pragma once

#include <mutex>

#include "lib/base/tls.h"
#include "lib/base/worker.h"

namespace iolens {

/// The last good contents of the TLS files. Safe for any thread.
class Certificates {
  public:
    struct State {
        std::shared_ptr<const TlsContents> in_use;
        Status files;  // why they were not taken when they were last read

        std::vector<std::string> problems() const;
    };

    static StatusOr<std::unique_ptr<Certificates>> load(const TlsFiles& files);

    /// Reads the files again and logs what is new. It returns at once: their disk may hang.
    void refresh();
    State state() const;

  private:
    struct Shared;

    std::shared_ptr<Shared> shared_;
    Worker worker_{1};
};

}  // namespace iolens
