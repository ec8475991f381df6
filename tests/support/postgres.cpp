#include "tests/support/postgres.h"

#include <csignal>

#include "lib/base/text.h"

namespace iolens::test {

Postgres::Postgres(std::string directory, const std::string& options)
    : directory_(std::move(directory)) {
    const std::string as_postgres = "setpriv --reuid postgres --regid postgres --init-groups " +
                                    sh("printf %s /usr/lib/postgresql/*/bin/");
    sh(fmt::format("chown postgres {0}; cd {0}; {1}initdb --no-sync data", directory_,
                   as_postgres));
    server_ = std::make_unique<Job>(
        fmt::format("sh -c '{}cd {}; exec {}postgres -D data -h \"\" -k $PWD {}'", cgroup.enter(),
                    directory_, as_postgres, options));
    await("PostgreSQL", [&] { return attempt(psql("SELECT 1")).code == 0; });
}

Postgres::~Postgres() {
    server_->process().signal(SIGQUIT);
    server_->process().wait();
}

std::string Postgres::psql(const std::string& sql) const {
    return fmt::format("psql -U postgres -h {} -Atc {}", directory_, shell_word(sql));
}

std::string Postgres::ask(const std::string& sql) const {
    const std::string answer = sh(psql(sql));
    return answer.substr(0, answer.find('\n'));
}

std::string Postgres::pgbench(const std::string& options) const {
    return fmt::format("pgbench -U postgres -h {} {} postgres", directory_, options);
}

}  // namespace iolens::test
