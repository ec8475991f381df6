/* Waits for kernel locks, and what their holders do meanwhile. */
#include "lock/functions.h"
#include "lock/tracepoints.h"
