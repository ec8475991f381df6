#include "lib/base/address.h"

#include <openssl/pem.h>

#include <absl/strings/numbers.h>

#include "lib/base/owned.h"

namespace iolens {
namespace {

template <typename T>
StatusOr<std::shared_ptr<T>> read_pem(const std::string& path, const char* kind,
                                      T* (*read)(FILE*, T**, pem_password_cb*, void*),
                                      void (*release)(T*)) {
    const Owned<FILE, fclose> file(fopen(path.c_str(), "re"));
    if (!file) return errno_error("cannot open {}", path);
    char no_password[] = "";
    if (T* object = read(file.get(), nullptr, nullptr, no_password))
        return std::shared_ptr<T>(object, release);
    return error(Code::kFailedPrecondition, "{} has no {} in PEM form", path, kind);
}

}  // namespace

std::optional<std::string> unix_socket_path(const std::string& address) {
    for (const std::string_view scheme : {"unix://", "unix:"})
        if (address.starts_with(scheme)) return address.substr(scheme.size());
    if (address.starts_with('/')) return address;
    return std::nullopt;
}

StatusOr<sockaddr_un> unix_socket_address(const std::string& path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    if (path.empty() || path.size() >= sizeof address.sun_path)
        return error(Code::kInvalidArgument, "a socket's path must have 1 to {} bytes: '{}'",
                     sizeof address.sun_path - 1, path);
    path.copy(address.sun_path, path.size());
    return address;
}

Status check_address(const std::string& address) {
    if (const auto path = unix_socket_path(address)) return unix_socket_address(*path).status();
    const size_t colon = address.rfind(':');
    if (int port = 0; colon != std::string::npos && colon > 0 &&
                      absl::SimpleAtoi(address.substr(colon + 1), &port) && port > 0 &&
                      port < 65536)
        return {};
    return error(Code::kInvalidArgument, "'{}' is not unix:PATH or HOST:PORT", address);
}

Status check_tls(const TlsFiles& files, bool insecure) {
    if (insecure) return {};
    if (files.ca.empty() || files.cert.empty() || files.key.empty())
        return error(Code::kInvalidArgument,
                     "that needs --tls-ca, --tls-cert and --tls-key (scripts/make-certs makes "
                     "them), or else --insecure");
    RETURN_IF_ERROR(read_pem(files.ca, "certificate", PEM_read_X509, X509_free).status());
    ASSIGN_OR_RETURN(const auto cert,
                     read_pem(files.cert, "certificate", PEM_read_X509, X509_free));
    ASSIGN_OR_RETURN(const auto key, read_pem(files.key, "unencrypted private key",
                                              PEM_read_PrivateKey, EVP_PKEY_free));
    if (X509_check_private_key(cert.get(), key.get()) != 1)
        return error(Code::kFailedPrecondition, "{} is not the key of {}", files.key, files.cert);
    return {};
}

}  // namespace iolens
