#pragma once

#include "lib/base/time.h"

namespace iolens {

/// Paths of PEM files.
struct TlsFiles {
    std::string ca;
    std::string cert;
    std::string key;
    bool operator==(const TlsFiles&) const = default;
};

/// Their text, which parses, and whose key is the certificate's.
struct TlsContents {
    std::string ca;
    std::string cert;
    std::string key;
    Time valid_from;
    Time valid_until;
    std::string expires_first;  // a path

    bool operator==(const TlsContents&) const = default;
    bool is_valid(Time now) const { return valid_from <= now && now < valid_until; }
    /// If it is not valid, or soon will not be.
    std::optional<std::string> describe_expiry(Time now) const;
};

StatusOr<TlsContents> read_tls(const TlsFiles& files);

/// A network address needs all three files, or else `insecure`.
Status check_tls(const TlsFiles& files, bool insecure);

/// Fails unless the file holds certificates.
Status check_authority(const std::string& path);

}  // namespace iolens
