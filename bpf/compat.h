/* Everything that differs between kernels, and the kernel's macros, which BTF does not carry. */
#pragma once

#include "compat/block.h"
#include "compat/files.h"
#include "compat/locks.h"
#include "compat/pages.h"
#include "compat/tasks.h"
