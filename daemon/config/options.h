#pragma once

#include <functional>

#include "daemon/alert/rule.h"
#include "daemon/collect/catalogue.h"
#include "daemon/export/shipper.h"
#include "lib/base/address.h"
#include "lib/base/tls.h"

namespace iolens {

struct ListenOptions {
    std::vector<std::string> addresses = {kDefaultAddress};
    TlsFiles tls;
    bool insecure = false;
    bool operator==(const ListenOptions&) const = default;

    bool uses_tls() const {
        return !insecure && std::ranges::any_of(addresses, [](const std::string& address) {
            return !unix_socket_path(address);
        });
    }
};

/// Each name is "*", user:NAME, group:NAME or cert:NAME.
struct AccessOptions {
    std::vector<std::string> readers = {"*"};
    std::vector<std::string> probers = {"user:root"};
};

struct Options {
    ListenOptions listen;
    AccessOptions access;
    HistoryOptions history;
    bool keep_history = true;
    std::string host_name;
    std::vector<std::string> events = default_events();
    SourceSettings sources;
    Duration interval = absl::Seconds(10);
    Duration drain_period = absl::Seconds(1);
    bool verbose = false;

    std::vector<Rule> rules = built_in_rules();
    std::map<std::string, std::string> needed_events;  // by rules of the config file, and where
    std::vector<std::string> alertmanagers;
    std::vector<std::string> webhooks;
    std::string http;
    bool pprof = false;
    FleetOptions fleet;
};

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
