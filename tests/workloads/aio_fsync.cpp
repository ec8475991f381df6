// aio_fsync FILE COUNT: syncs a file through native AIO, which fio does not.
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <string>

int main(int, char** argv) {
    aio_context_t context = 0;
    iocb request{.aio_lio_opcode = IOCB_CMD_FSYNC,
                 .aio_fildes = static_cast<__u32>(open(argv[1], O_RDWR))};
    iocb* requests[] = {&request};
    io_event completion{};
    if (syscall(SYS_io_setup, 1, &context) != 0) return 1;
    for (int left = std::stoi(argv[2]); left > 0; --left)
        if (syscall(SYS_io_submit, context, 1, requests) != 1 ||
            syscall(SYS_io_getevents, context, 1, 1, &completion, nullptr) != 1)
            return 1;
}
