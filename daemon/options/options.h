// All that can be configured, as plain values.
#pragma once

#include <filesystem>

#include "daemon/options/rule.h"
#include "daemon/options/sources.h"
#include "lib/base/address.h"
#include "lib/base/tls.h"
#include "lib/fleet/shipment.h"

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

struct HistoryOptions {
    static constexpr int64_t kLeastLimit = 16 << 20;

    std::filesystem::path directory = "/var/lib/iolens";
    int64_t limit_bytes = 1 << 30;
    bool operator==(const HistoryOptions&) const = default;
};

struct FleetOptions {
    FleetAddress address;
    StaticLabels labels;
    bool operator==(const FleetOptions&) const = default;
};

struct Options {
    ListenOptions listen;
    AccessOptions access;
    HistoryOptions history;
    bool keep_history = true;
    std::string host_name;
    std::vector<std::string> events = schema::events();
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

}  // namespace iolens
