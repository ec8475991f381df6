// Running things. Whatever a test cannot go on without throws, which fails that test.
#pragma once

#include <filesystem>
#include <functional>
#include <stdexcept>
#include <string>

#include <nlohmann/json.hpp>

#include "lib/base/process.h"

namespace iolens::test {

using Json = nlohmann::json;

template <typename T>
T must(StatusOr<T> result) {
    if (!result.ok()) throw std::runtime_error(message(result.status()));
    return *std::move(result);
}

struct Outcome {
    int code;
    std::string out;
    std::string err;
};

/// A shell command in the background, with the built programs first on its PATH. It is run with
/// `exec`, so pid() is the command's own.
class Job {
  public:
    explicit Job(const std::string& command);

    Process& process() { return process_; }
    std::string out() const;
    std::string err() const;
    Outcome wait();

  private:
    UniqueFd out_;
    UniqueFd err_;
    Process process_;
};

/// Starts a command that must not wait for a CPU behind whatever else runs on this machine.
inline const std::string kFirstOnCpu = "nice -n -15 ";

Outcome attempt(const std::string& script);

/// Standard output; throws if the script fails.
std::string sh(const std::string& script);

/// Polls until the condition holds; throws if it does not within two minutes.
void await(const std::string& what, const std::function<bool()>& condition);

bool in_guest();

/// Moves the test into a network of its own, where every port is free.
void enter_private_network();

/// The same for mounts, which then go with the test.
void enter_private_mounts();

void mount_tracefs();

/// How often an event, as `perf stat -e` takes it, happened in a command.
double perf_count(const std::string& event, const std::string& command);

class TempDir {
  public:
    TempDir();
    TempDir(const TempDir&) = delete;
    ~TempDir();

    std::string path() const { return path_; }
    std::string operator/(const std::string& name) const { return path_ / name; }

  private:
    std::filesystem::path path_;
};

/// Runs a script at the end of a scope.
class Undo {
  public:
    explicit Undo(std::string script) : script_(std::move(script)) {}
    Undo(const Undo&) = delete;
    ~Undo() { attempt(script_); }

  private:
    std::string script_;
};

}  // namespace iolens::test
