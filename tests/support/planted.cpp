#include "tests/support/planted.h"

#include <sys/mount.h>

#include <gmock/gmock.h>

namespace iolens::test {
namespace {

double stolen_so_far() {
    return std::stod(sh("awk '{ print $9; exit }' /proc/stat")) * 1e9 /
           static_cast<double>(sysconf(_SC_CLK_TCK));
}

}  // namespace

SlowFuse::SlowFuse() {
    enter_private_mounts();
    if (in_guest()) sh("modprobe fuse");
    server_ = std::make_unique<Job>("slow_fuse " + directory_.path());
    await("the FUSE server", [&] {
        if (!server_->process().running()) throw std::runtime_error(server_->err());
        return !server_->out().empty();
    });
}

SlowFuse::~SlowFuse() {
    umount2(directory_.path().c_str(), MNT_DETACH);
}

Planted::Planted(const Daemon& daemon, const std::string& arguments, const std::string& before)
    : arguments_(arguments), stolen_(-stolen_so_far()) {
    truth_ = Json::parse(sh(before + "planted " + arguments));
    stolen_ += stolen_so_far();
    report_ = daemon.report("-e wall --sort state,wait,waker,device,holder" + where());
}

void Planted::expect_whole_life() const {
    EXPECT_GT(time(), 0.98 * truth("lived"));
    EXPECT_LT(time(), 1.02 * truth("lived") + truth("exiting"));
}

void Planted::expect_wait(const std::string& state, const std::string& wait) const {
    SCOPED_TRACE(arguments_ + ": " + truth_.dump() + report_["rows"].dump());
    const double found = time({{"state", state}, {"wait", wait}});
    fmt::print("  {:<12} {:.3f} s, and by its own clock {:.3f} s; in all {:.3f} s of {:.3f} s\n",
               wait, found / 1e9, slept() / 1e9, time() / 1e9, truth("lived") / 1e9);
    EXPECT_GT(slept(), 0.3 * truth("lived")) << "the wait was not planted";
    // Time that is stolen from a running thread is in neither of schedstat's figures.
    EXPECT_LT(found, 1.1 * slept());
    EXPECT_GT(found, 0.9 * slept() - stolen_);
    expect_whole_life();
}

void Planted::expect_waker(const std::string& wait, const std::string& waker) const {
    EXPECT_GT(time({{"wait", wait}, {"waker", waker}}), 0.9 * time({{"wait", wait}}))
        << arguments_ << ": " << report_["rows"];
}

}  // namespace iolens::test
