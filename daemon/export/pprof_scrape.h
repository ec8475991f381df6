#pragma once

#include "daemon/store/gathering.h"
#include "lib/formats/formats.h"

namespace iolens {

/// The next few seconds of an event as pprof, which is what Go's /debug/pprof/ gives.
struct PprofScraper {
    static constexpr int kMostSeconds = 300;

    const Timeline& timeline;
    CallersMemory& memory;
    std::function<void()> drain_now;
    std::function<Names()> tables;
    std::function<void(Profile&)> name_frames;

    std::string index() const;

    struct Request {
        std::string table;
        Duration length;
        PprofShape shape;
    };
    using Parameters = std::multimap<std::string, std::string>;
    /// `name` is a table's, or "profile" for cpu.
    StatusOr<Request> parse(const std::string& name, const Parameters& parameters) const;
    StatusOr<std::string> scrape(const Request& request,
                                 const std::function<bool()>& still_wanted) const;
};

}  // namespace iolens
