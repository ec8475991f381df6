#include "daemon/kernel/origin_log.h"

#include <gmock/gmock.h>

namespace iolens::test {
namespace {

std::vector<uint64_t> logged(uint32_t pid, uint64_t frame) {
    const abi::origin task{.pid = pid, .kernel_frames = 1};
    std::vector<uint64_t> words(sizeof task / sizeof(uint64_t));
    std::memcpy(words.data(), &task, sizeof task);
    words.push_back(frame);
    words[0] = abi::ORIGIN_HASH_SEED;
    for (const uint64_t word : std::span(words).subspan(1)) words[0] = abi::mix(words[0], word);
    words[0] |= 1;
    return words;
}

TEST(OriginLog, GapsAndTornRecordsCostNoOthers) {
    std::vector<uint64_t> torn = logged(2, 20), log{0};
    torn.resize(5);
    for (const auto& part :
         {logged(1, 10), torn, logged(3, 30), std::vector(40, UINT64_MAX), logged(4, 40)})
        log.insert(log.end(), part.begin(), part.end());
    log[0] = (log.size() - 1) * sizeof(uint64_t);
    log.resize(log.size() + kLogOverhead);

    std::vector<std::pair<uint32_t, uint64_t>> found;
    for (const Origin& origin : take_origins(std::as_writable_bytes(std::span(log))))
        found.emplace_back(origin.task.pid, origin.kernel.at(0));
    EXPECT_THAT(found, testing::ElementsAre(std::pair(1, 10), std::pair(3, 30), std::pair(4, 40)));
    EXPECT_EQ(log[0], 0U);
}

}  // namespace
}  // namespace iolens::test
