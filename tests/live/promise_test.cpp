// A program that was written against a release keeps working: every name that one had is still
// there.
#include <re2/re2.h>

#include <fstream>

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>
#include <google/protobuf/descriptor.pb.h>

#include "lib/base/file.h"
#include "tests/support/contention.h"
#include "tests/support/watching.h"

namespace iolens::test {
namespace {

using Names = std::set<std::string>;

std::string fixture(const std::string& kind) {
    return SOURCE_DIR "/tests/fixtures/released/" + kind + ".txt";
}

Names released(const std::string& kind) {
    return absl::StrSplit(must(read_file(fixture(kind))), '\n', absl::SkipEmpty());
}

/// At a release, UPDATE_GOLDEN=1 adds the new names. Nothing takes one away.
void expect_kept(const std::string& kind, Names names) {
    for (const std::string& name : released(kind)) EXPECT_TRUE(names.contains(name)) << name;
    if (!std::getenv("UPDATE_GOLDEN")) return;
    names.merge(released(kind));
    std::ofstream(fixture(kind)) << fmt::format("{}\n", fmt::join(names, "\n"));
}

std::vector<std::string> all_matches(const std::string& text, const RE2& pattern) {
    std::vector<std::string> matches;
    re2::StringPiece rest(text);
    for (std::string match; RE2::FindAndConsume(&rest, pattern, &match);) matches.push_back(match);
    return matches;
}

/// As "-e", "--event" and, for a choice, "--format=json".
Names flags_of(const std::string& command) {
    Names flags;
    for (const std::string& line :
         all_matches(sh(command + " --help"), R"(\n  (-\S+(?: [a-z-]+(?:\|[a-z-]+)+)?))")) {
        const std::pair<std::string, std::string> parts = absl::StrSplit(line, ' ');
        const std::vector<std::string> spellings = absl::StrSplit(parts.first, ',');
        flags.insert(spellings.begin(), spellings.end());
        for (const auto choice : absl::StrSplit(parts.second, '|', absl::SkipEmpty()))
            flags.insert(spellings.back() + '=' + std::string(choice));
    }
    return flags;
}

TEST(HostPromise, CommandsAndFlags) {
    std::vector<std::string> commands = {"iolens", "iolensd"};
    for (const std::string& name : all_matches(sh("iolens --help"), R"(\n  ([a-z]+)  )"))
        commands.push_back("iolens " + name);
    Names names;
    for (const std::string& command : commands)
        for (const std::string& flag : flags_of(command))
            names.insert(fmt::format("{} {}", command, flag));
    expect_kept("commands", names);
}

TEST(HostPromise, ConfigKeys) {
    const TempDir directory;
    const auto is_known = [&](const std::string& key) {
        std::ofstream(directory / "config")
            << absl::StrReplaceAll(
                   key, {{"rule.", "[[rule]]\nname = 'x'\n"}, {"rule.name", "[[rule]]\nname"}})
            << " = []";
        const std::string said = attempt("iolensd --check-config " + directory / "config").err;
        return said.find("no key") == std::string::npos;
    };
    ASSERT_FALSE(is_known("intervall") || is_known("rule.abov"));
    Names names = released("config");
    for (const std::string& flag : flags_of("iolensd"))
        if (flag.starts_with("--")) names.insert(absl::StrReplaceAll(flag.substr(2), {{"-", "_"}}));
    std::erase_if(names, std::not_fn(is_known));
    expect_kept("config", names);
}

void add_fields(const std::string& scope, const google::protobuf::DescriptorProto& message,
                Names& names) {
    const std::string name = scope + '.' + message.name();
    for (const auto& field : message.field())
        names.insert(fmt::format("{}.{} = {} {} {}{}", name, field.name(), field.number(),
                                 field.Label_Name(field.label()), field.Type_Name(field.type()),
                                 field.type_name()));
    for (const auto& type : message.enum_type())
        for (const auto& value : type.value())
            names.insert(fmt::format("{}.{} = {}", name, value.name(), value.number()));
    for (const auto& nested : message.nested_type()) add_fields(name, nested, names);
}

TEST(HostPromise, TheApiIsWireCompatible) {
    google::protobuf::FileDescriptorSet files;
    ASSERT_TRUE(files.ParseFromString(
        sh("cd " SOURCE_DIR "/proto; protoc -o /dev/stdout iolens/v1/*.proto")));
    Names names;
    for (const auto& file : files.file()) {
        for (const auto& message : file.message_type()) add_fields(file.package(), message, names);
        for (const auto& type : file.enum_type())
            for (const auto& value : type.value())
                names.insert(
                    fmt::format("{}.{} = {}", file.package(), value.name(), value.number()));
        for (const auto& service : file.service())
            for (const auto& call : service.method())
                names.insert(fmt::format(
                    "{}.{}/{}({}{}) returns {}{}", file.package(), service.name(), call.name(),
                    call.client_streaming() ? "stream " : "", call.input_type(),
                    call.server_streaming() ? "stream " : "", call.output_type()));
    }
    expect_kept("api", names);
}

/// As "status .sources[].event". It leaves out keys that are data, and what is there only at times.
void add_keys(const std::string& path, const Json& value, Names& names) {
    static const RE2 open_ended(
        R"(.*\.(labels|losses|stages|actions|spinning|gaps|waits|values|chain|sufferers|slowest))"
        R"(|.*\.branches\[\]\.branches|explain \.before|threads \.blocked)");
    if (!path.ends_with("[]") && !path.ends_with(' ')) names.insert(path);
    if (RE2::FullMatch(path, open_ended) || !value.is_structured()) return;
    for (const auto& item : value.items())
        add_keys(path + (value.is_array() ? "[]" : '.' + item.key()), item.value(), names);
}

TEST(HostPromise, JsonKeysAndMetrics) {
    enter_private_network();
    const Contention scene;
    const LoopDisk upper("64M", scene.filesystem / "image");
    const TempDir directory;
    std::ofstream(directory / "config") << R"([[rule]]
        name = "locked"
        event = "lock"
        where = ["class=i_rwsem"]
        by = ["class"]
        statistic = "count"
        above = 10
        for = 1)";
    const Daemon daemon(fmt::format(
        "--interval 200ms --stuck-after 200ms --drain-period 100ms --http 127.0.0.1:7401 "
        "--fleet http://127.0.0.1:8123 --hook-cap 100% --config {}",
        directory / "config"));
    await_intervals(daemon, 3);
    const std::string since =
        " --since " + daemon.json("status")["durable_until"].get<std::string>();
    sh(scene.inode_load("one", 2) + "; convoy shared 1; " +
       scene.disk.fio("--ioengine=io_uring --number_ios=100") +
       "; fio --name=grow --ioengine=libaio --direct=1 --rw=write --size=4m --fallocate=none "
       "--create_on_open=1 --filename=" +
       scene.filesystem / "new");
    sh("fio --name=miss --invalidate=1 --size=1m --filename=" + scene.filesystem / "two");
    sh("fsfreeze -f " + scene.filesystem.path());
    const Job hung(upper.fio("--rw=write --number_ios=1"));
    {
        const Undo thaw("fsfreeze -u " + scene.filesystem.path());
        await("a stuck write",
              [&] { return !daemon.json("latency" + upper.where())["stuck"].empty(); });
    }

    Names keys;
    for (const char* command :
         {"status", "alerts", "latency", "latency --heatmap", "locks", "locks /one", "explain",
          "report -e block", "report -e cpu", "threads", "slow", "files", "timeline"})
        add_keys(fmt::format("{} ", command), daemon.json(command), keys);
    add_keys("diff ", daemon.json("diff -e block" + since), keys);
    add_keys("watch ", Watcher(daemon.cli("watch -e block")).updates().at(0), keys);
    std::erase_if(keys, [](const std::string& key) {
        return key.starts_with("watch .rows[]") || key.starts_with("watch .user_stacks");
    });
    expect_kept("json", keys);

    // As "iolens_block_bytes_total" and "iolens_block_bytes_total device".
    Names metrics;
    const std::string page = sh("curl -sf --noproxy '*' 127.0.0.1:7401/metrics");
    for (const std::string& series : all_matches(page, R"(\n(\w+(?:\{.*\})?) )")) {
        const std::string name = series.substr(0, series.find('{'));
        metrics.insert(name);
        for (const std::string& label : all_matches(series, R"([{,](\w+)=")"))
            metrics.insert(fmt::format("{} {}", name, label));
    }
    expect_kept("metrics", metrics);
}

}  // namespace
}  // namespace iolens::test
