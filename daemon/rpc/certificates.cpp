#include "daemon/rpc/certificates.h"

#include <spdlog/spdlog.h>

namespace iolens {

struct Certificates::Shared {
    TlsFiles files;
    std::vector<std::string> logged;
    std::mutex mutex;
    State state;

    void reread() {
        const StatusOr<TlsContents> read = read_tls(files);
        std::unique_lock lock(mutex);
        const Time now = wall_time();
        state.files = read.status();
        if (read.ok() && !read->is_valid(now) && state.in_use->is_valid(now))
            state.files =
                error(Code::kFailedPrecondition, "{}", read->describe_expiry(now).value_or(""));
        const bool changed = state.files.ok() && *read != *state.in_use;
        if (changed) state.in_use = std::make_shared<TlsContents>(*read);
        const std::vector<std::string> problems = state.problems();
        lock.unlock();

        if (changed) spdlog::info("the TLS files are reloaded");
        for (const std::string& problem : problems)
            if (std::ranges::count(logged, problem) == 0) spdlog::error("{}", problem);
        logged = problems;
    }
};

std::vector<std::string> Certificates::State::problems() const {
    std::vector<std::string> problems;
    if (!files.ok())
        problems.push_back("the TLS files cannot be used, so the last good ones stay: " +
                           message(files));
    if (const auto expiry = in_use->describe_expiry(wall_time())) problems.push_back(*expiry);
    return problems;
}

StatusOr<std::unique_ptr<Certificates>> Certificates::load(const TlsFiles& files) {
    ASSIGN_OR_RETURN(TlsContents contents, read_tls(files));
    auto certificates = std::make_unique<Certificates>();
    certificates->shared_ = std::make_shared<Shared>(files);
    certificates->shared_->state.in_use = std::make_shared<TlsContents>(std::move(contents));
    return certificates;
}

void Certificates::refresh() {
    worker_.post([shared = shared_] { shared->reread(); });
}

Certificates::State Certificates::state() const {
    const std::scoped_lock lock(shared_->mutex);
    return shared_->state;
}

}  // namespace iolens
