#include "tests/support/witness.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

namespace iolens::test {

std::unique_ptr<Job> start_tracer(const std::string& command) {
    auto job = std::make_unique<Job>(
        "unshare -m sh -c \"mount -t tracefs none /sys/kernel/tracing; exec stdbuf -oL " + command +
        '"');
    await(command, [&] {
        if (!job->process().running()) throw std::runtime_error(command + " ended: " + job->err());
        return !job->out().empty();
    });
    return job;
}

Witness::Witness(const Disk& disk) : disk_(disk.name()) {
    if (!in_guest()) biolatency_ = start_tracer("biolatency -d " + disk.name());
    disk_.stats();
}

double Witness::unseen_reads() {
    if (!biolatency_) return 0;
    const double reads = disk_.stats().reads;
    biolatency_->process().signal(SIGINT);
    const std::string histogram = biolatency_->wait().out;
    double unseen = reads;
    for (const auto line : absl::StrSplit(histogram, '\n'))
        if (absl::StrContains(line, "->"))
            unseen -= std::stod(std::string(line.substr(line.find(':') + 1)));
    if (unseen < 0 || unseen > 1 + reads / 500)
        throw std::runtime_error(fmt::format("biolatency missed {} of {} reads", unseen, reads));
    return unseen;
}

}  // namespace iolens::test
