// bin/iolens and bin/iolensd of the tarball. It is static, and runs the program of its own name
// with the loader and the libraries that came with it, wherever they have been unpacked.
#include <sys/auxv.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <vector>

int main(int argc, char** argv) {
    namespace fs = std::filesystem;
    std::error_code ignored;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes it as a number
    const auto* started_as = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
    const fs::path self = fs::canonical(started_as, ignored);
    const fs::path top = self.parent_path().parent_path();
    // The link gives the process its name. Its target is in bin, where `record` looks for iolensd.
    const fs::path loader = top / "libexec/loader" / self.filename();
    const fs::path libraries = top / "lib/iolens", program = top / "libexec" / self.filename();

    std::vector<const char*> arguments = {argv[0],           "--inhibit-cache", "--library-path",
                                          libraries.c_str(), "--argv0",         argv[0],
                                          program.c_str()};
    arguments.insert(arguments.end(), argv + 1, argv + argc + 1);
    execv(loader.c_str(), const_cast<char**>(arguments.data()));
    std::perror(("cannot run " + loader.string() + ", which must stay with this program").c_str());
    return 1;
}
