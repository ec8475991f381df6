#include "daemon/store/sqlite.h"

#include <sqlite3.h>

#include <cstring>

#include "lib/base/owned.h"

namespace iolens {

int64_t Database::Row::integer(int column) const {
    return sqlite3_column_int64(statement_, column);
}

std::string Database::Row::blob(int column) const {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {bytes, bytes + sqlite3_column_bytes(statement_, column)};
}

StatusOr<Database> Database::open(const std::filesystem::path& path) {
    sqlite3* connection = nullptr;
    const int result = sqlite3_open_v2(path.c_str(), &connection,
                                       SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
    Database database;
    database.connection_.reset(connection, sqlite3_close);
    if (result != SQLITE_OK) return database.failure(result);
    database.checkpoint_on_close(false);
    return database;
}

void Database::checkpoint_on_close(bool on) {
    sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, on ? 0 : 1, nullptr);
}

Status Database::failure(int result) const {
    std::string text = sqlite3_errmsg(connection_.get());
    const int number = sqlite3_system_errno(connection_.get());
    if ((result == SQLITE_IOERR || result == SQLITE_CANTOPEN) && number)
        text += fmt::format(" ({})", std::strerror(number));
    // SQLITE_ERROR here is a table that is missing, or is another program's.
    const bool damage =
        result == SQLITE_CORRUPT || result == SQLITE_NOTADB || result == SQLITE_ERROR;
    return {damage ? Code::kDataLoss : Code::kUnavailable, text};
}

Status Database::run(const std::string& sql, const std::vector<Value>& values,
                     const std::function<void(const Row&)>& take) {
    sqlite3_stmt* statement = nullptr;
    int result = sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr);
    if (result != SQLITE_OK) return failure(result);
    const Owned<sqlite3_stmt, sqlite3_finalize> owner(statement);

    int position = 0;
    for (const Value& value : values) {
        if (const auto* bytes = std::get_if<std::string_view>(&value))
            sqlite3_bind_blob64(statement, ++position, bytes->data(), bytes->size(), SQLITE_STATIC);
        else
            sqlite3_bind_int64(statement, ++position, std::get<int64_t>(value));
    }
    while ((result = sqlite3_step(statement)) == SQLITE_ROW)
        if (take) take(Row(statement));
    return result == SQLITE_DONE ? Status() : failure(result);
}

StatusOr<int64_t> Database::integer(const std::string& sql) {
    int64_t value = 0;
    RETURN_IF_ERROR(run(sql, {}, [&](const Row& row) { value = row.integer(0); }));
    return value;
}

Status Database::transact(const std::function<Status()>& work) {
    RETURN_IF_ERROR(run("BEGIN IMMEDIATE"));
    Status status = work();
    if (status.ok()) status = run("COMMIT");
    if (!status.ok()) run("ROLLBACK").IgnoreError();  // a failed write may have done that already
    return status;
}

}  // namespace iolens
