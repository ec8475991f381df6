#include <gtest/gtest.h>

#include "daemon/naming/cgroup_names.h"
#include "tests/support/shell.h"

namespace iolens::test {
namespace {

TEST(Cgroup, HasItsUnitAndContainer) {
    const std::string id = "0123456789ab" + std::string(52, 'c');
    EXPECT_EQ(CgroupNames::Cgroup::at("/system.slice/ceph-osd@3.service/main").unit,
              "ceph-osd@3.service");
    EXPECT_EQ(CgroupNames::Cgroup::at("/system.slice/ceph-osd@3.service").container, "");
    EXPECT_EQ(CgroupNames::Cgroup::at("/kubepods.slice/cri-containerd-" + id + ".scope").container,
              "0123456789ab");
    EXPECT_EQ(CgroupNames::Cgroup::at("/docker/" + id).container, "0123456789ab");
}

TEST(Cgroup, HasItsPodUnderEitherDriver) {
    const std::string uid = "7c9e6679-7425-40de-944b-e07fc1f90ae7", hash(32, 'a');
    const std::string slice = "kubepods-burstable-pod7c9e6679_7425_40de_944b_e07fc1f90ae7.slice";
    for (const std::string& path :
         {"/kubepods/pod" + uid, "/kubepods/besteffort/pod" + uid + "/0123",
          "/kubepods.slice/kubepods-burstable.slice/" + slice + "/cri-containerd-0123.scope",
          "/system.slice/containerd.service/" + slice + ":cri-containerd:0123"})
        EXPECT_EQ(CgroupNames::Cgroup::at(path).pod_uid, uid) << path;
    EXPECT_EQ(CgroupNames::Cgroup::at("/kubepods/burstable/pod" + hash + "/0123").pod_uid, hash);
    EXPECT_EQ(CgroupNames::Cgroup::at("/kubepods/burstable").pod_uid, "");
    EXPECT_EQ(CgroupNames::Cgroup::at("/machine.slice/libpod-" + hash).pod_uid, "");
}

TEST(PodNames, FindAPodThatCameAfterTheFirstLook) {
    const TempDir logs;
    PodNames pods(logs.path());
    EXPECT_FALSE(pods.find("1234-abcd"));
    sh(fmt::format("cd {}; mkdir shop_db-0_1234-abcd lost+found", logs.path()));
    Pod found;
    await("the pod",
          [&] { return !(found = pods.find("1234-abcd").value_or(Pod{})).name.empty(); });
    EXPECT_EQ(found.name_space, "shop");
    EXPECT_EQ(found.name, "db-0");
}

}  // namespace
}  // namespace iolens::test
