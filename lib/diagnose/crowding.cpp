#include "lib/diagnose/crowding.h"

namespace iolens {
namespace {

constexpr double kTimesItsOwn = 4;

bool others_fill(const Queue& queue, const Stall& stall) {
    constexpr double kLeastShareOfWait = 0.3;
    if (queue.others.empty()) return false;
    const Traffic &own = queue.own, &foreign = queue.foreign;
    // In a queue, a small request waits as long as the large ones before it take.
    const bool dominates =
        foreign.depth >= own.depth / 2 && (foreign.bytes >= kTimesItsOwn * own.bytes ||
                                           foreign.requests >= kTimesItsOwn * own.requests ||
                                           foreign.depth >= kTimesItsOwn * own.depth);
    if (!dominates || foreign.depth < kLeastShareOfWait * std::min(stall.cost / 1e9, stall.share))
        return false;
    // Requests that are soon done are not what a long wait is spent behind.
    return foreign.depth >= 1 || 10 * std::max(own.latency(), foreign.latency()) >= stall.now.mean;
}

std::optional<double> usual_wait(const Stall& stall) {
    if (!stall.usual || stall.usual->count < 3) return std::nullopt;
    return stall.usual->mean;
}

bool others_are_as_before(const Queue& queue, const Stall& stall) {
    if (!usual_wait(stall)) return false;
    const Queue then = stall.usual_period->queues.queue(queue.device, queue.waits);
    return std::ranges::all_of(queue.others, [&](const Tenant& tenant) {
        return std::ranges::any_of(then.others, [&](const Tenant& earlier) {
            return earlier.process.role == tenant.process.role &&
                   asks_no_more(tenant.traffic, earlier.traffic, queue.own.bytes - then.own.bytes);
        });
    });
}

/// What the pattern looks for, but in the threads' exact time: a loud neighbour leaves the victim's
/// requests few samples. Each wait for direct I/O is one request at least.
bool waits_behind_a_deep_queue(const Stall& stall, const Queue& queue) {
    const double own_depth = std::max(stall.cost / 1e9, queue.own.depth);
    const double loudest_depth = queue.others.front().traffic.depth;
    return stall.wait == "direct-io" && stall.is_large() &&
           loudest_depth >= std::max(kLeastDepth, kTimesTheVictims * own_depth) &&
           stall.now.mean >=
               std::max(kFastAnyway, kLeastSlowdown * usual_wait(stall).value_or(0)) &&
           !others_are_as_before(queue, stall);
}

/// For waits that have not grown, or whose past is not known.
bool is_held_back_anyway(const Inquiry& inquiry, const Stall& stall, const Queue& queue) {
    constexpr double kSlowAnyway = 10e6;
    if (std::max(stall.now.mean, stall.now.longest / 25) < kSlowAnyway)
        return waits_behind_a_deep_queue(stall, queue) ||
               inquiry.pattern_for(stall, Prefixes("noisy-neighbour")) != nullptr;
    if (!usual_wait(stall)) return true;

    // It is no slower than it was. That clears a neighbour who is new, or is part of the same
    // program.
    const Program& neighbour = queue.others.front().process;
    return neighbour.comm != stall.process->comm &&
           std::ranges::all_of(inquiry.baselines, [&](const Period* then) {
               return kTimesItsOwn * then->queues.queue(queue.device, queue.waits).foreign.depth >=
                      queue.foreign.depth;
           });
}

}  // namespace

bool asks_no_more(const Traffic& now, const Traffic& then, double added_by_another) {
    constexpr double kErrorOfSamples = 1.2;
    const bool alike = now.main_op() == then.main_op() &&
                       2 * now.request_bytes() >= then.request_bytes() &&
                       now.request_bytes() <= 2 * then.request_bytes();
    if (!alike || now.requests > kErrorOfSamples * then.requests ||
        now.bytes > kErrorOfSamples * then.bytes)
        return false;
    // To deepen its own queue gets a load more done or, if the device was never idle, as much.
    const bool may_have_deepened =
        now.depth >= 2 * then.depth && then.depth >= 0.5 && 2 * now.requests > then.requests;
    return !may_have_deepened || added_by_another > now.bytes / 2;
}

Crowding crowding_of(const Inquiry& inquiry, const Stall& stall, const Queue& queue) {
    if (!others_fill(queue, stall)) return Crowding::kNone;
    const std::optional<double> usual = usual_wait(stall);
    const bool much_slower = usual && stall.now.mean >= kClearSlowdown * *usual;
    const bool through_another = !is_for_a_disk(stall.wait) && stall.has_grown();
    // On a fast device the waits stay short, and the neighbour leaves the victim's requests too few
    // samples for the pattern to be sure of them.
    const bool short_but_many =
        much_slower && stall.is_large() && queue.foreign.depth >= kLeastDepth;

    if (others_are_as_before(queue, stall)) {
        if (much_slower || through_another) return Crowding::kAsBefore;
        return is_held_back_anyway(inquiry, stall, queue) ? Crowding::kToBlame
                                                          : Crowding::kAsBefore;
    }
    return stall.is_slower(2) || through_another || short_but_many ||
                   is_held_back_anyway(inquiry, stall, queue)
               ? Crowding::kToBlame
               : Crowding::kNone;
}

}  // namespace iolens
