#pragma once

#include <filesystem>
#include <functional>
#include <variant>
#include <vector>

#include "lib/base/status.h"

struct sqlite3;
struct sqlite3_stmt;

namespace iolens {

/// A SQLite connection. Damage is Code::kDataLoss.
class Database {
  public:
    using Value = std::variant<int64_t, std::string_view>;  // an integer or a blob

    class Row {
      public:
        explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
        int64_t integer(int column) const;
        std::string blob(int column) const;

      private:
        sqlite3_stmt* statement_;
    };

    static StatusOr<Database> open(const std::filesystem::path& path);

    /// Runs one statement, and gives each row of its result to `take`.
    Status run(const std::string& sql, const std::vector<Value>& values = {},
               const std::function<void(const Row&)>& take = nullptr);
    StatusOr<int64_t> integer(const std::string& sql);

    /// Commits if `work` succeeds.
    Status transact(const std::function<Status()>& work);

    /// At first, closing does not write to the file.
    void checkpoint_on_close(bool on);

  private:
    Status failure(int result) const;

    std::shared_ptr<sqlite3> connection_;
};

}  // namespace iolens
