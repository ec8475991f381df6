#include "cli/tui/views.h"

#include <gmock/gmock.h>

#include "lib/base/text.h"

namespace iolens::test {
namespace {

TEST(Top, AnAlertsWholeTextFitsEightyColumns) {
    Alert alert;
    alert.set_host("db1");
    alert.set_rule("lock-growth");
    alert.set_summary(repeat("Threads wait for the kernel lock i_rwsem of /srv/db/one. ", 3) +
                      "End");
    for (const bool open : {false, true}) {
        Folds folds;
        folds.set_whole("", open);
        std::string text;
        for (const Line& line : alerts_view({alert}, 80).lines(folds, "")) {
            EXPECT_LE(display_width(line.text), 80U) << line.text;
            text += line.text.substr(std::min<size_t>(3, line.text.size()));
        }
        EXPECT_THAT(text, testing::HasSubstr(alert.summary()));
    }
}

}  // namespace
}  // namespace iolens::test
