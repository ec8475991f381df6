#pragma once

#include <functional>

#include "daemon/options/options.h"

namespace iolens {

/// One flag, which is also one key of the config file.
struct Setting {
    enum class Kind { kValue, kList, kSwitch };
    using Values = std::vector<std::string>;

    std::string name;
    Kind kind;
    std::string placeholder;
    std::string help;
    std::function<Status(const Values&, Options&)> apply;
};

const std::vector<Setting>& settings();

/// What no single setting can tell: that each address can be listened on as the others allow.
Status check_options(const Options& options);

/// Opens every file that the options name, also those that the daemon could start without. Returns
/// warnings.
StatusOr<std::vector<std::string>> check_files(const Options& options);

}  // namespace iolens
