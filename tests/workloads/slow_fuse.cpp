// slow_fuse DIRECTORY: mounts a FUSE file system there, in which every name is one file in memory.
// After SIGUSR1, each read, write and fsync takes five milliseconds.
#include <fcntl.h>
#include <linux/fuse.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

namespace {

constexpr size_t kSize = 512 << 20;
constexpr uint32_t kLongestWrite = 128 << 10;
constexpr uint64_t kFile = 2;
constexpr uint64_t kCachedFor = 3600;

volatile std::sig_atomic_t slow = 0;

fuse_attr attributes(uint64_t node) {
    return {.ino = node,
            .size = kSize,
            .mode = (node == kFile ? S_IFREG : S_IFDIR) | 0700U,
            .nlink = 1};
}

void serve(int device, const fuse_in_header& in, const char* body, char* contents) {
    const auto send = [&](const void* data, size_t size, int error = 0) {
        fuse_out_header out{static_cast<uint32_t>(sizeof out + size), -error, in.unique};
        const iovec parts[] = {{&out, sizeof out}, {const_cast<void*>(data), size}};
        writev(device, parts, 2);
    };
    const auto reply = [&](const auto& answer) { send(&answer, sizeof answer); };
    const auto* range = reinterpret_cast<const fuse_write_in*>(body);  // a read's starts alike
    if (slow && (in.opcode == FUSE_READ || in.opcode == FUSE_WRITE || in.opcode == FUSE_FSYNC))
        usleep(5000);
    switch (in.opcode) {
        case FUSE_INIT:
            return reply(fuse_init_out{
                .major = 7, .minor = 31, .flags = FUSE_BIG_WRITES, .max_write = kLongestWrite});
        case FUSE_LOOKUP:
            return reply(fuse_entry_out{kFile, 0, kCachedFor, kCachedFor, 0, 0, attributes(kFile)});
        case FUSE_GETATTR:
        case FUSE_SETATTR:
            return reply(fuse_attr_out{.attr_valid = kCachedFor, .attr = attributes(in.nodeid)});
        case FUSE_OPEN:
            return reply(fuse_open_out{.open_flags = FOPEN_DIRECT_IO});
        case FUSE_READ:
            return send(
                contents + range->offset,
                range->offset < kSize ? std::min<size_t>(range->size, kSize - range->offset) : 0);
        case FUSE_WRITE:
            if (range->offset + range->size > kSize) return send(nullptr, 0, ENOSPC);
            std::memcpy(contents + range->offset, range + 1, range->size);
            return reply(fuse_write_out{range->size});
        case FUSE_STATFS:
            return reply(fuse_statfs_out{{.bsize = 4096}});
        case FUSE_FSYNC:
        case FUSE_RELEASE:
            return send(nullptr, 0);
        case FUSE_FORGET:
        case FUSE_BATCH_FORGET:
            return;
        default:
            return send(nullptr, 0, ENOSYS);
    }
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    std::signal(SIGUSR1, [](int) { slow = 1; });
    const int device = open("/dev/fuse", O_RDWR);
    const std::string options = "rootmode=40000,user_id=0,group_id=0,fd=" + std::to_string(device);
    if (mount("slow", argv[1], "fuse", 0, options.c_str()) != 0) {
        std::perror("mount");
        return 1;
    }
    std::puts("mounted");
    std::fflush(stdout);
    auto* contents = static_cast<char*>(
        mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    std::vector<char> request(kLongestWrite + 4096);
    while (read(device, request.data(), request.size()) > 0 || errno == ENOENT)
        serve(device, *reinterpret_cast<const fuse_in_header*>(request.data()),
              request.data() + sizeof(fuse_in_header), contents);
}
