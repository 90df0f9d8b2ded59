#include "varve/varve.h"

const char *varve_version(void) {
    return VV_VERSION;
}
