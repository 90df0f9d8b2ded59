/* What a program can tell the library about itself. */
#ifndef VARVE_PROCESS_H
#define VARVE_PROCESS_H

#include "varve.h"

#ifdef __cplusplus
extern "C" {
#endif

/* For a program that exits after a write or a few. From now on, the last write to end leaves the
 * memory of its SQL engine to the system, which saves some milliseconds. Every file is still synced
 * and closed. From any thread. */
VARVE_API void varve_will_exit(void);

#ifdef __cplusplus
}
#endif

#endif
