#include "cli/render/json.h"
#include "cli/render/json_parts.h"
#include "lib/base/json.h"

namespace iolens {
namespace {

Json with_amounts(Json out, const FileUse& use) {
    out.update({{"host", use.host},
                {"waited", use.waited},
                {"read", use.read},
                {"written", use.written},
                {"fsyncs", use.fsyncs},
                {"missed", use.missed},
                {"refaulted", use.refaulted}});
    return out;
}

}  // namespace

std::string files_json(const FileView& view, const std::vector<Report>& stacks) {
    Json out{{"unit", "ns"}, {"not_measured", view.not_measured}, {"caveats", view.caveats}};
    add_coverage(view.coverage, out);
    for (const char* list : {"files", "directories", "processes", "stacks"})
        out[list] = Json::array();
    for (const FileUse& use : view.files)
        out["files"].push_back(
            with_amounts({{"file", use.name}, {"mount", use.mount}, {"fs_dev", use.fs_dev}}, use));
    for (const FileUse& use : view.directories)
        out["directories"].push_back(
            with_amounts({{"dir", use.name}, {"mount", use.mount}, {"fs_dev", use.fs_dev}}, use));
    for (const FileUse& use : view.processes)
        out["processes"].push_back(with_amounts({{"process", use.name}, {"pid", use.pid}}, use));
    for (const Report& report : stacks)
        for (const ReportRow& row : report.rows)
            out["stacks"]
                .emplace_back(row_json(report, row))
                .update({{"event", report.table.name},
                         {"branches", graph_json(report, row.call_graph)}});
    return to_line(out);
}

std::string slow_json(const SlowView& view) {
    Json out{{"unit", "ns"}, {"not_measured", view.not_measured}, {"caveats", view.caveats}};
    add_coverage(view.coverage, out);
    out["operations"] = Json::array();
    for (const Operation& one : view.operations) {
        Json& row = out["operations"].emplace_back(
            Json{{"event", one.event},
                 {"what", one.what},
                 {"start", format_microseconds(one.start)},
                 {"duration", absl::ToInt64Nanoseconds(one.duration)}});
        row.update(thread_json(one));
        row.update({{"syscall", one.syscall},
                    {"file", one.file},
                    {"mount", one.mount},
                    {"offset", one.offset ? Json(*one.offset) : Json()},
                    {"size", one.bytes ? Json(one.bytes) : Json()},
                    {"device", one.device},
                    {"failed", one.failed},
                    {"stack", one.stack}});
    }
    return to_line(out);
}

}  // namespace iolens
