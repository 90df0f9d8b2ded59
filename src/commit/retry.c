#include "commit/retry.h"

#include "util/system.h"

enum { PATIENCE_MS = 60000 };

varve_status vv_patiently(vv_work *work, vv_attempt_fn attempt, void *context, varve_error *err) {
    int64_t first_loss = 0;
    for (unsigned losses = 0;; losses++) {
        varve_status status = attempt(context, err);
        if (status != VARVE_ECONFLICT)
            return status;
        first_loss = losses ? first_loss : vv_now_ms();
        if (vv_now_ms() - first_loss > PATIENCE_MS)
            return vv_fail(err, status,
                           "other writers kept changing %s for a minute; nothing of this run was "
                           "committed",
                           work->location);
        vv_sleep_ms((int64_t)(vv_random() % (20U << VV_MIN(losses, 5U))));
    }
}
