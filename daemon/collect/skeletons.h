// The compiled BPF files, for BpfObject::open().
#pragma once

#include <cerrno>
#include <cstdlib>

#include <bpf/libbpf.h>

#include "bpf/abi.h"

// The generated code names the ABI's types without a namespace.
namespace iolens::abi {
#include "skeletons/aio.skel.h"
#include "skeletons/block.skel.h"
#include "skeletons/cpu.skel.h"
#include "skeletons/function.skel.h"
#include "skeletons/lock.skel.h"
#include "skeletons/offcpu.skel.h"
#include "skeletons/tracepoint.skel.h"
#include "skeletons/uring.skel.h"
}  // namespace iolens::abi
