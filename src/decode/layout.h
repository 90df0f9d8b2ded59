/* A layout's identity. */
#pragma once

#include "decode/record.h"

/* Sets `id` from all the other members. Call it again after any of them changes. */
void vv_layout_seal(vv_layout *layout);
