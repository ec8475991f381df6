#pragma once

#include <fstream>

#include <gtest/gtest.h>

#include "lib/base/file.h"

namespace iolens::test {

/// Compares with tests/unit/golden/NAME. UPDATE_GOLDEN=1 rewrites that file instead.
inline void expect_golden(const std::string& name, const std::string& text) {
    const std::string path = SOURCE_DIR "/tests/unit/golden/" + name;
    if (std::getenv("UPDATE_GOLDEN")) std::ofstream(path) << text;
    EXPECT_EQ(text, read_file(path).value_or("")) << name;
}

/// For as long as it lives, local time is in this zone.
class TimeZone {
  public:
    explicit TimeZone(const char* name) {
        setenv("TZ", name, 1);
        tzset();
    }
    ~TimeZone() {
        unsetenv("TZ");
        tzset();
    }
};

}  // namespace iolens::test
