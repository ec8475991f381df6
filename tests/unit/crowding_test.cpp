// When explain blames a neighbour for a victim's waits, and when it clears one.
#include <gmock/gmock.h>

#include "cli/render/explain_text.h"
#include "tests/unit/stalled_host.h"

namespace iolens::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

StalledHost unsampled_reader(double each_ms) {
    StalledHost host;
    host.works("db", 10).waits("db", "direct-io", 900 / each_ms, each_ms,
                               {{"syscall", "pread64"}, {"mount", "/srv"}});
    return host;
}

TEST(Crowding, ANeighbourIsFoundOnAFastDeviceThoughTheVictimsRequestsHaveNoSamples) {
    const auto beside = [](double each_ms, double neighbours_per_second,
                           const std::optional<Profile>& before = lone_reader(30'000, 0.03)) {
        const Profile now = unsampled_reader(each_ms)
                                .sends("backup", "read", neighbours_per_second, 5, 1 << 19)
                                .done();
        return explain(now, before).findings;
    };
    EXPECT_THAT(beside(0.7, 10'000), ElementsAre(is("noisy-neighbour", "backup (20)")));
    EXPECT_THAT(beside(0.7, 10'000, std::nullopt),
                ElementsAre(is("noisy-neighbour", "backup (20)")))
        << "without a baseline";
    EXPECT_THAT(beside(0.7, 10'000, lone_reader(3000, 0.3)),
                ElementsAre(is("noisy-neighbour", "backup (20)")))
        << "after a baseline that busy CPUs slowed";
    EXPECT_THAT(beside(0.7, 10'000, lone_reader(1500, 0.6)), IsEmpty())
        << "it was as slow without it";
    EXPECT_THAT(beside(0.04, 10'000), IsEmpty()) << "it is no slower for that";
    EXPECT_THAT(beside(0.7, 100), IsEmpty()) << "the neighbour fills no queue";
}

/// db reads one block at a time, beside a backup that reads blocks of 4 KiB at the same speed.
struct Shared {
    double each_ms;
    double neighbours_depth;
    double own_bytes = 4096;
    std::string neighbour = "backup";

    Profile profile() const {
        return unsampled_reader(each_ms)
            .sends("db", "read", 900 / each_ms, each_ms, own_bytes)
            .sends(neighbour, "read", 1000 * neighbours_depth / each_ms, each_ms, 4096)
            .done();
    }
    std::vector<Finding> after(const Shared& before) const {
        return explain(profile(), before.profile()).findings;
    }
};

TEST(Crowding, ANeighbourThatSendsNoMoreThanItDidIsNotWhatSlowedTheDevice) {
    EXPECT_THAT(Shared({20, 16}).after({0.5, 16}), ElementsAre(is("slow-device")));
    EXPECT_THAT(Shared({8, 16}).after({0.2, 0.4}), ElementsAre(is("slow-device")))
        << "at a fixed rate, its requests pile up";
    EXPECT_THAT(Shared({0.8, 16}).after({0.1, 16}), ElementsAre(is("slow-device")))
        << "a fast device";
    EXPECT_THAT(
        Shared({8, 16}).after({0.2, 0.4}).at(0).evidence,
        testing::Contains(HasSubstr("95% of its queue is by backup (20), which sends no more")));
}

TEST(Crowding, ShallowNeighboursDoNotAddUpToANoisyOne) {
    const auto shared = [](double each_ms) {
        return unsampled_reader(each_ms)
            .sends("db", "read", 900 / each_ms, each_ms, 4096)
            .sends("backup", "read", 3000 / each_ms, each_ms, 4096)
            .sends("server", "read", 3000 / each_ms, each_ms, 4096)
            .done();
    };
    EXPECT_THAT(explain(shared(1.5), shared(0.5)).findings, ElementsAre(is("slow-device")));
    const Diagnosis healthy = explain(shared(0.5));
    EXPECT_THAT(healthy.findings, IsEmpty());
    EXPECT_THAT(explain_text(healthy, false), HasSubstr("43% of its queue is by backup (20)"));
}

TEST(Crowding, ADeepNeighbourThatSendsLessThanItDidIsNotWhatSlowedAnUnsampledVictim) {
    const auto shared = [](double each_ms) {
        return unsampled_reader(each_ms)
            .sends("backup", "read", 16'000 / each_ms, each_ms, 4096)
            .done();
    };
    EXPECT_THAT(explain(shared(1.5), shared(0.5)).findings, ElementsAre(is("slow-device")));
}

TEST(Crowding, AVictimWhoseReadsAreSplitHasAllTheirPartsInTheQueue) {
    const Profile now = unsampled_reader(0.5)
                            .sends("db", "read", 14'400, 0.3, 1 << 17)
                            .sends("backup", "read", 60'000, 0.1, 4096)
                            .done();
    EXPECT_THAT(explain(now).findings, IsEmpty());
}

TEST(Crowding, ANeighbourIsNotToBlameForTheVictimsLargerRequests) {
    EXPECT_THAT(Shared({0.5, 8, 2 << 20}).after({0.03, 2}), IsEmpty());
    EXPECT_THAT(Shared({0.5, 16, 2 << 20}).after({0.03, 1}), IsEmpty()) << "at a fixed rate";
}

/// db reads 4 KiB at a time.
StalledHost light_reader(double per_second, double each_ms) {
    StalledHost host;
    host.works("db", 10)
        .waits("db", "direct-io", per_second, each_ms, {{"syscall", "pread64"}, {"mount", "/srv"}})
        .sends("db", "read", per_second, each_ms, 4096);
    return host;
}

TEST(Crowding, ANeighbourIsToBlameForItsLargerRequestsAndWhateverALightVictimAdds) {
    const auto blamed = ElementsAre(is("noisy-neighbour", "backup (20)"));
    EXPECT_THAT(explain(light_reader(20, 40).sends("backup", "read", 100, 40, 1 << 20).done(),
                        light_reader(20, 2.5).sends("backup", "read", 1600, 2.5, 1 << 16).done())
                    .findings,
                blamed);
    EXPECT_THAT(explain(light_reader(25, 8).sends("backup", "read", 8000, 8, 4096).done(),
                        light_reader(10, 0.5).sends("backup", "read", 8000, 0.5, 4096).done())
                    .findings,
                blamed);
}

TEST(Crowding, ToClearANeighbourOnOneDeviceClearsNoneOnAnother) {
    const auto on_sda = [](double each_ms, double bytes) {
        StalledHost host;
        host.waits("db", "direct-io", 200 / each_ms, each_ms, {{"mount", "/srv"}})
            .sends("db", "read", 200 / each_ms, each_ms, bytes)
            .sends("server", "read", 2000 / each_ms, each_ms, 4096);
        return host;
    };
    StalledHost now = on_sda(0.5, 2 << 20);
    const Labels sdb = {{"device", "sdb"}, {"op", "read"}};
    now.waits("db", "direct-io", 10, 60, {{"device", "sdb"}})
        .add("block", "main", of("db", sdb), 10, 60e6, 4096)
        .add("block", "main", of("backup", sdb), 450, 60e6, 1 << 19);
    EXPECT_THAT(explain(now.done(), on_sda(0.03, 4096).done()).findings,
                ElementsAre(is("noisy-neighbour", "backup (20)")));
}

TEST(Crowding, ANeighbourThatWasThereIsStillToBlameForWhatItDoes) {
    const auto blamed = ElementsAre(is("noisy-neighbour", "backup (20)"));
    EXPECT_THAT(Shared({8, 64}).after({0.5, 4}), blamed) << "a deeper queue on a full device";
    EXPECT_THAT(Shared({8, 32}).after({0.2, 0.4}), blamed) << "twice the requests";
    EXPECT_THAT(Shared({20, 16}).after({0.5, 16, 4096, "server"}), blamed) << "it is another";
    EXPECT_THAT(Shared({20, 16}).after({20, 16}), blamed) << "throughout";
    EXPECT_THAT(Shared({0.7, 16}).after({0.7, 16}), blamed) << "throughout, on a fast device";
    EXPECT_THAT(Shared({0.03, 16}).after({0.03, 16}), IsEmpty()) << "no device is faster";
}

}  // namespace
}  // namespace iolens::test
