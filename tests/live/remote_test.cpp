#include <gmock/gmock.h>

#include "tests/support/disks.h"
#include "tests/support/watching.h"
#include "tests/support/witness.h"

namespace iolens::test {
namespace {

using testing::HasSubstr;

/// Two network namespaces, joined by a link that can be cut.
class HostRemote : public testing::Test {
  protected:
    HostRemote() {
        sh(fmt::format(R"(
            ip netns add {0}; ip netns add {1}
            ip -n {0} link add wire type veth peer name wire netns {1}
            ip -n {0} address add 192.0.2.1/24 dev wire; ip -n {1} address add 192.0.2.2/24 dev wire
            ip -n {0} link set wire up; ip -n {1} link set wire up)",
                       server, laptop));
        for (const char* client : {"reader", "oncall"}) make_certs("ours", client);
        make_certs("foreign", "reader");
    }

    void make_certs(const std::string& authority, const std::string& client) const {
        sh(fmt::format(SOURCE_DIR "/scripts/make-certs {} 192.0.2.1 {}", directory / authority,
                       client));
    }

    std::string tls(const std::string& name, const std::string& trusted = "ours") const {
        return fmt::format(" --tls-ca {0}/ca.pem --tls-cert {1}.pem --tls-key {1}.key",
                           directory / trusted, directory / name);
    }

    Daemon start(const std::string& flags) const {
        return Daemon("--listen 192.0.2.1:7400 " + flags, "ip netns exec " + server);
    }

    std::string remote(const std::string& arguments) const {
        return fmt::format("ip netns exec {} iolens {} --host 192.0.2.1:7400", laptop, arguments);
    }

    TempDir directory;
    std::string server = fmt::format("iolens-test-server-{}", getpid());
    std::string laptop = fmt::format("iolens-test-laptop-{}", getpid());
    Undo remove{fmt::format("ip netns delete {}; ip netns delete {}", server, laptop)};
};

TEST_F(HostRemote, AWatchSurvivesACutLinkAndARestart) {
    const LoopDisk disk;
    Daemon daemon = start("--events block --interval 500ms" + tls("ours/192.0.2.1"));
    const Watcher watcher(
        remote("watch -e block --sort device" + disk.where() + tls("ours/reader")));
    const auto losses = [&] { return std::ranges::count(watcher.err(), '\n'); };
    sh(disk.fio("--number_ios=100"));

    sh("ip -n " + server + " link set wire down");
    sh(disk.fio("--number_ios=20"));
    await("the watcher to notice", [&] { return losses() > 0; });
    sh("ip -n " + server + " link set wire up");
    watcher.catch_up();
    EXPECT_EQ(watcher.count(), 120);
    EXPECT_EQ(watcher.gaps(), 0);

    Witness witness(disk);
    // What it misses here can come only from the history.
    sh("ip -n " + server + " link set wire down");
    sh(disk.fio("--number_ios=3"));
    daemon.restart(SIGTERM);
    sh(disk.fio("--number_ios=4000"));
    sh("ip -n " + server + " link set wire up");
    watcher.catch_up();
    EXPECT_EQ(watcher.count(), 4123 - witness.unseen_reads());
    EXPECT_EQ(watcher.gaps(), 1) << "while no daemon ran";
}

TEST_F(HostRemote, OnlyOurCertificatesGetInAndTheyReload) {
    const Daemon daemon = start("--events cpu --probers cert:oncall" + tls("ours/192.0.2.1"));
    const auto complaint = [&](const std::string& arguments) {
        const Outcome outcome = attempt(remote(arguments));
        EXPECT_NE(outcome.code, 0) << arguments;
        EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
        return outcome.err;
    };
    EXPECT_THAT(sh(remote("status" + tls("ours/reader"))), HasSubstr("iolensd"));
    EXPECT_THAT(complaint("status"), HasSubstr("--tls-cert"));
    EXPECT_THAT(complaint("status --insecure"), HasSubstr("may want TLS"));
    EXPECT_THAT(complaint("status" + tls("foreign/reader")), HasSubstr("authority that it trusts"));
    EXPECT_THAT(complaint("status" + tls("ours/reader", "foreign")),
                HasSubstr("not from --tls-ca"));
    // The CLI will not try TLS without a certificate, so another client does.
    const std::string anonymous = fmt::format(
        "ip netns exec {} openssl s_client -tls1_2 -alpn h2 -connect 192.0.2.1:7400 -CAfile {} "
        "</dev/null",
        laptop, directory / "ours/ca.pem");
    EXPECT_NE(attempt(anonymous).code, 0);
    EXPECT_EQ(
        attempt(fmt::format("{0} -cert {1}.pem -key {1}.key", anonymous, directory / "ours/reader"))
            .code,
        0);

    const std::string record = "record --duration 100ms -o " + directory / "file";
    sh(remote(record + " -e cpu" + tls("ours/reader")));
    EXPECT_THAT(complaint(record + " -e block:block_getrq" + tls("ours/reader")),
                HasSubstr("cert:reader may not attach"));
    sh(remote(record + " -e block:block_getrq" + tls("ours/oncall")));

    sh("cd " + directory.path() + "; cp foreign/ca.pem foreign/192.0.2.1.* ours/");
    await("the new certificates",
          [&] { return attempt(remote("status" + tls("foreign/reader"))).code == 0; });
    complaint("status" + tls("ours/reader"));
}

TEST_F(HostRemote, BadTlsFilesLeaveTheLastGoodOnesInUseAndShowEverywhere) {
    Daemon daemon = start("--events cpu --http 192.0.2.1:7401" + tls("ours/192.0.2.1"));
    sh(fmt::format("cd {}; cp -r ours good; ip -n {} link set lo up", directory.path(), server));
    const auto metrics = [&] {
        return sh("ip netns exec " + server + " curl -sf --noproxy '*' 192.0.2.1:7401/metrics");
    };
    const auto change = [&](const std::string& script, const std::string& warning, bool valid) {
        sh(fmt::format("cd {}/ours; cp ../good/192.0.2.1.* .; {}", directory.path(), script));
        await(warning, [&] { return daemon.job().err().find(warning) != std::string::npos; });
        EXPECT_THAT(sh(remote("status" + tls("good/reader", "good"))), HasSubstr(warning));
        EXPECT_THAT(metrics(), HasSubstr(fmt::format("\niolens_tls_files_valid {:d}\n", valid)));
    };
    const auto renew = [](int days) {
        return fmt::format(
            "openssl req -new -key 192.0.2.1.key -subj /CN=iolensd "
            "-addext subjectAltName=IP:192.0.2.1 | openssl x509 -req -copy_extensions copy "
            "-CA ca.pem -CAkey ca.key -days {} -out 192.0.2.1.pem",
            days);
    };
    change(": >192.0.2.1.pem", "192.0.2.1.pem has no certificate", false);
    change(": >192.0.2.1.key", "has no unencrypted private key", false);
    change("cp reader.key 192.0.2.1.key", "is not the key of", false);
    change(renew(-1), "expired at", false);
    change(renew(3), "expires soon", true);
    EXPECT_THAT(metrics(), HasSubstr("\niolens_tls_expiry_timestamp_seconds "));
}

TEST_F(HostRemote, CheckConfigOpensEveryFileThatIsNamed) {
    const std::string check = "iolensd --check-config --fleet https://localhost:8443 ";
    for (const std::string flag :
         {"tls-ca", "tls-cert", "tls-key", "fleet-ca", "fleet-credentials"}) {
        const Outcome outcome =
            attempt(fmt::format("{}--{} {}", check, flag, directory / "absent"));
        EXPECT_NE(outcome.code, 0) << flag;
        EXPECT_THAT(outcome.err, HasSubstr("absent: No such file")) << flag;
    }
    EXPECT_THAT(attempt(check + "--fleet-ca " + directory / "ours/ca.key").err,
                HasSubstr("has no certificate"));
}

TEST_F(HostRemote, APortNeedsTlsUnlessInsecureIsGiven) {
    EXPECT_THAT([&] { start("--events cpu"); },
                testing::ThrowsMessage<std::runtime_error>(HasSubstr("--insecure")));
    const std::string mismatched =
        tls("ours/192.0.2.1") + " --tls-key " + directory / "ours/reader.key";
    EXPECT_THAT([&] { start(mismatched); },
                testing::ThrowsMessage<std::runtime_error>(HasSubstr("is not the key of")));
    const Daemon daemon = start("--events cpu --insecure");
    sh(remote("report --insecure"));
    EXPECT_THAT(attempt(remote("record --insecure -e block -o " + directory / "file")).err,
                HasSubstr("may not attach"));
}

TEST(HostAccess, ASocketPeerWhoIsNotRootMayReadButNotProbe) {
    const TempDir directory;
    const Daemon daemon("--events cpu");
    const std::string socket = daemon.address().substr(5);
    sh(fmt::format("cp " BIN_DIR "/iolens {0}; chmod 777 {0} $(dirname {1})", directory.path(),
                   socket));
    const auto as_nobody = [&](const std::string& groups, const std::string& arguments) {
        return attempt(fmt::format("setpriv --reuid 65534 --regid 65534 {} {}/{}", groups,
                                   directory.path(), daemon.cli(arguments)));
    };
    const std::string member = "--groups $(stat -c %g " + socket + ")";
    EXPECT_THAT(as_nobody("--clear-groups", "status").err, HasSubstr("join the group iolens"));
    EXPECT_EQ(as_nobody(member, "report").code, 0);
    EXPECT_THAT(as_nobody(member, "record -e block -o " + directory / "file").err,
                HasSubstr("user:nobody may not attach"));
}

TEST(HostFleet, HostsAreMergedAndOneThatIsDownIsNamed) {
    const LoopDisk disk;
    const Daemon a("--events block --interval 1s --host-name a"),
        b("--events block --interval 1s --host-name b");
    const std::string flags =
        " -e block --sort host --host unix:/dev/shm/iolens-test-down --host " + b.address() +
        disk.where();
    const Watcher watcher(a.cli("watch" + flags));
    sh(disk.fio("--number_ios=40"));

    const Outcome outcome = attempt(a.cli("report --format json" + flags));
    const Json report = Json::parse(outcome.out);
    EXPECT_EQ(outcome.code, 0);
    EXPECT_THAT(outcome.err, HasSubstr("iolens-test-down is left out"));
    EXPECT_EQ(report["unanswered"], Json::array({"unix:/dev/shm/iolens-test-down"}));
    EXPECT_EQ(row(report, {{"host", "a"}})["count"], 40);
    EXPECT_EQ(row(report, {{"host", "b"}})["count"], 40);
    watcher.catch_up();
    watcher.catch_up();
    EXPECT_EQ(watcher.count(), 80);
    EXPECT_EQ(watcher.updates().back()["hosts"], Json::array({"a", "b"}));
}

TEST(HostApi, APythonClientQueriesAndWatches) {
    const LoopDisk disk;
    const TempDir generated;
    const Daemon daemon("--events block --interval 200ms");
    sh(disk.fio("--number_ios=64"));
    sh("cd " SOURCE_DIR
       "/proto; protoc --plugin=protoc-gen-grpc=$(command -v grpc_python_plugin) iolens/v1/*.proto "
       "--python_out=" +
       generated.path() + " --grpc_out=" + generated.path());
    const Json seen = Json::parse(sh(fmt::format("PYTHONPATH={} /usr/bin/python3 -B " SOURCE_DIR
                                                 "/tests/workloads/api_client.py {} {}",
                                                 generated.path(), daemon.address(), disk.name())));
    EXPECT_EQ(seen["reads"], 64);
    EXPECT_EQ(seen["watched_without_gap"], true);
    EXPECT_EQ(seen["healthy"], true);
    EXPECT_EQ(seen["reflected"], true);
    EXPECT_THAT(seen["long_value"].get<std::string>(), HasSubstr("the limit is 4096"));
    EXPECT_EQ(seen["watchers_admitted"], 256);
    EXPECT_THAT(seen["one_too_many"].get<std::string>(), HasSubstr("the limit"));
}

}  // namespace
}  // namespace iolens::test
