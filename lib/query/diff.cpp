#include "lib/query/diff.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

namespace iolens {
namespace {

using Kind = DiffMethod::Kind;

/// perf has several names for the kernel.
std::vector<std::string> matching_keys(const Report& report, const ReportRow& row) {
    std::vector<std::string> keys = row.keys;
    for (size_t i = 0; i < keys.size(); ++i)
        if (report.spec.keys[i] == "dso"_label &&
            (keys[i].starts_with("[kernel") || keys[i].starts_with("vmlinux")))
            keys[i] = "[kernel]";
    return keys;
}

/// Of a row's sum, as a share of its square: one over its samples, and more as their values spread.
double relative_variance(const Measure& measure) {
    double count = 0, sum = 0, squares = 0;
    for (const auto& [bucket, events] : measure.histogram.buckets()) {
        const auto value = static_cast<double>(Histogram::lower_bound(bucket));
        count += static_cast<double>(events);
        sum += static_cast<double>(events) * value;
        squares += static_cast<double>(events) * value * value;
    }
    return (sum > 0 ? squares * count / (sum * sum) : 1) /
           static_cast<double>(std::max<uint64_t>(measure.samples, 1));
}

/// What the method compares of a side, as a multiple of its values.
double factor(const Diff& diff, size_t side) {
    const DiffSide& of = diff.sides[side];
    switch (diff.method.kind) {
        case Kind::kRatio:
            return 1;
        case Kind::kWeighted:
            return diff.method.weights[side];
        case Kind::kPerSecond:
            return 1 / of.seconds().value_or(1);
        case Kind::kPerIo:
            return 1 / of.ios.value_or(1);
        default:
            return 100.0 * of.report.table.scale /
                   static_cast<double>(std::max<uint64_t>(of.report.listed, 1));
    }
}

struct Pair {
    const ReportRow* named = nullptr;
    bool present[2] = {};
    Measure measures[2];
};

void compare(const Diff& diff, const Pair& pair, DiffRow& out) {
    const bool of_shares = diff.method.kind == Kind::kDelta || diff.method.kind == Kind::kDeltaAbs;
    double variance = 0;
    bool counted = true;
    for (size_t side = 0; side < 2; ++side) {
        const DiffSide& of = diff.sides[side];
        const Report& report = of.report;
        const Measure& self = pair.measures[side];
        DiffRow::Part& part = out.sides[side];
        part = {pair.present[side], static_cast<double>(self.sum) / report.table.scale,
                100 * static_cast<double>(self.sum) /
                    static_cast<double>(std::max<uint64_t>(report.listed, 1))};
        if (const auto seconds = of.seconds()) part.per_second = part.value / *seconds;
        if (of.ios) part.per_io = part.value / *of.ios;
        if (report.from_totals) continue;

        counted &= report.total.samples > 0;
        // A row that was not seen may just have been missed: take it as one sample.
        const double value =
            self.samples ? part.value
                         : static_cast<double>(report.total.sum) / report.table.scale /
                               static_cast<double>(std::max<uint64_t>(report.total.samples, 1));
        variance += std::pow(value * factor(diff, side), 2) * relative_variance(self) *
                    (of_shares ? std::max(1 - part.percent / 100, 0.0) : 1);
    }
    const auto& [before, after] = out.sides;
    out.delta = after.percent - before.percent;
    if (diff.sides[0].report.table.unit == diff.sides[1].report.table.unit) {
        if (before.present) out.ratio = after.value / (before.value > 0 ? before.value : 1);
        out.weighted = after.value * diff.method.weights[1] - before.value * diff.method.weights[0];
    }
    const double difference = after.value * factor(diff, 1) - before.value * factor(diff, 0);
    out.change = diff.method.kind == Kind::kRatio ? out.ratio.value_or(HUGE_VAL) : difference;
    if (counted) out.within_error = std::abs(difference) <= 1.96 * std::sqrt(variance);
}

Status check_method(const Diff& diff) {
    const auto& [baseline, other] = diff.sides;
    const Kind kind = diff.method.kind;
    if (kind == Kind::kDelta || kind == Kind::kDeltaAbs) return {};
    if (baseline.report.table.unit != other.report.table.unit)
        return error(Code::kInvalidArgument,
                     "the baseline is in {} and the other in {}, so only their shares can be "
                     "compared: use -c delta",
                     baseline.report.table.unit, other.report.table.unit);
    for (const DiffSide& side : diff.sides) {
        const char* name = &side == &baseline ? "the baseline" : "the second profile";
        if (const auto cap = describe_cap(side.report.table, side.report.coverage);
            cap && kind == Kind::kPerSecond && side.report.table.rested())
            return error(Code::kInvalidArgument, "in {}, {}", name, *cap);
        if (kind == Kind::kPerSecond && !side.seconds())
            return error(Code::kInvalidArgument, "{} does not say how long it lasted", name);
        if (kind == Kind::kPerIo && !side.ios)
            return error(Code::kInvalidArgument, "{} has no block requests to divide by", name);
    }
    return {};
}

}  // namespace

StatusOr<DiffMethod> DiffMethod::parse(const std::string& text) {
    static const std::map<std::string, Kind> kinds = {{"delta-abs", Kind::kDeltaAbs},
                                                      {"delta", Kind::kDelta},
                                                      {"ratio", Kind::kRatio},
                                                      {"per-second", Kind::kPerSecond},
                                                      {"per-io", Kind::kPerIo}};
    if (const auto kind = kinds.find(text); kind != kinds.end()) return DiffMethod{kind->second};
    const std::vector<std::string> words = absl::StrSplit(text, absl::ByAnyChar(":,"));
    DiffMethod method{Kind::kWeighted};
    if (words.size() == 3 && words[0] == "wdiff" &&
        absl::SimpleAtod(words[1], &method.weights[0]) &&
        absl::SimpleAtod(words[2], &method.weights[1]) &&
        std::isfinite(method.weights[0] + method.weights[1]))
        return method;
    return error(Code::kInvalidArgument,
                 "'{}' is not delta-abs, delta, ratio, wdiff:W1,W2, per-second or per-io", text);
}

std::optional<double> DiffSide::seconds() const {
    const Duration covered = report.table.covered;
    return covered > Duration() ? std::optional(absl::ToDoubleSeconds(covered)) : std::nullopt;
}

StatusOr<Diff> make_diff(DiffSide baseline, DiffSide other, const DiffMethod& method) {
    Diff diff{method, {std::move(baseline), std::move(other)}};
    RETURN_IF_ERROR(check_method(diff));
    // Nothing says which of two functions of one name is which in another build, so they are added
    // up.
    std::map<std::vector<std::string>, Pair> pairs;
    for (size_t side = 0; side < 2; ++side) {
        for (const ReportRow& row : diff.sides[side].report.rows) {
            Pair& pair = pairs[matching_keys(diff.sides[side].report, row)];
            pair.named = &row;
            pair.present[side] = true;
            pair.measures[side].merge(row.self);
        }
    }
    for (const auto& [keys, pair] : pairs)
        compare(diff, pair, diff.rows.emplace_back(DiffRow{pair.named->keys, pair.named->kernel}));
    const bool signed_order = method.kind == Kind::kDelta || method.kind == Kind::kWeighted;
    std::ranges::sort(diff.rows, [&](const DiffRow& a, const DiffRow& b) {
        const auto rank = [&](const DiffRow& row) {
            return std::pair(signed_order ? row.change : std::abs(row.change),
                             row.sides[1].percent);
        };
        return rank(a) != rank(b) ? rank(a) > rank(b) : a.keys < b.keys;
    });
    return diff;
}

}  // namespace iolens
