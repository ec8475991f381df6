#include "cli/render/graph_text.h"

#include "cli/render/phrases.h"
#include "lib/base/text.h"

namespace iolens {
namespace {

using Mode = CallGraphOptions::Mode;

class GraphWriter {
  public:
    GraphWriter(const Report& report, Output& out)
        : report_(report), fractal_(report.spec.call_graph.mode == Mode::kFractal), out_(out) {}

    void write(const CallNode& root, uint64_t row_weight) {
        const size_t size_before = out_.size();
        const CallNode* node = &root;
        std::string indent = margin_;
        // A trunk that carries the whole row needs no percentage.
        if (root.branches.size() == 1 && root.branches.front().weight == row_weight) {
            node = &root.branches.front();
            const size_t repeats_row = report_.spec.keys.front() == "symbol"_label ? 1 : 0;
            for (size_t i = repeats_row; i < node->functions.size(); ++i) {
                out_ += i == repeats_row ? margin_ + "|\n" + margin_ + "---" : indent;
                out_ += name(node->functions[i]);
                indent = margin_ + "   ";
            }
        }
        write_branches(*node, fractal_ ? row_weight : report_.listed, indent);
        if (out_.size() != size_before) out_ += "\n";
    }

  private:
    std::string name(uint32_t function) const {
        return printable(report_.functions[function]) + '\n';
    }

    void write_branches(const CallNode& node, uint64_t whole, const std::string& indent) {
        uint64_t remaining = whole;
        for (const CallNode& branch : node.branches) {
            remaining -= branch.weight;
            const bool last = &branch == &node.branches.back() && (!fractal_ || remaining == 0);
            const std::string stem = indent + (last ? ' ' : '|');
            const std::string inner = stem + "          ";
            out_ += fmt::format("{}|          \n{}--{:.2f}%--", indent, stem,
                                percent(branch.weight, whole));
            for (size_t i = 0; i < branch.functions.size(); ++i)
                out_ += (i ? inner : "") + name(branch.functions[i]);
            write_branches(branch, fractal_ ? branch.onward_weight : whole, inner);
        }
        if (fractal_ && remaining != 0 && remaining != whole)
            out_ += fmt::format("{} --{:.2f}%--[...]\n", indent, percent(remaining, whole));
    }

    const Report& report_;
    const bool fractal_;
    const std::string margin_ = std::string(12, ' ');
    Output& out_;
};

}  // namespace

void append_graph(const Report& report, const ReportRow& row, Output& out) {
    const Mode mode = report.spec.call_graph.mode;
    if (row.call_graph.branches.empty()) return;
    if (mode != Mode::kFlat && mode != Mode::kFolded)
        return GraphWriter(report, out).write(row.call_graph, row.children);
    for (const CallNode& chain : row.call_graph.branches) {
        const auto names = chain.functions | std::views::transform([&](uint32_t function) {
                               return printable(report.functions[function]);
                           });
        const double share = percent(chain.weight, report.listed);
        out += mode == Mode::kFolded ? fmt::format("{:.2f}% {}\n", share, fmt::join(names, ";"))
                                     : fmt::format("           {:.2f}%\n                {}\n\n",
                                                   share, fmt::join(names, "\n                "));
    }
}

}  // namespace iolens
