#include "upkeep/upkeep.h"

varve_status vv_open_for_writing(vv_work *work, bool must_exist, vv_table **out, varve_error *err) {
    VV_CHECK(vv_table_open(work->location, must_exist, out, err));
    VV_CHECK(vv_table_view(*out, NULL, err));
    VV_CHECK(vv_table_load_state(*out, err));
    return vv_index_check((*out)->index, err);
}
