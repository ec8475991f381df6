/* Waits for kernel locks, and what their holders do meanwhile. */
#include "lock/common.h"
#include "lock/functions.h"
#include "lock/pass.h"
#include "lock/tracepoints.h"
