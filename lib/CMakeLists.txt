iolens_module(base base PkgConfig::zstd PkgConfig::crypto)
iolens_module(profile profile base proto_profile)
iolens_module(query query profile)
iolens_module(elf elf base PkgConfig::libelf)
