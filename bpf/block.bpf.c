/* The block layer. One object, because its parts hand tickets to each other. */
#include "block/bio_devices.h"
#include "block/pass.h"
#include "block/requests.h"
#include "block/scan.h"
