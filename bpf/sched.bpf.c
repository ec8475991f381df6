/* The thread ledger: every thread's time by state, and the sleeps in it. */
#include "sched/hooks.h"
#include "sched/pass.h"
