/* Both splitters and both field readers must agree with the model, wherever the text is cut. */
#include "../unit/csv_model.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2)
        return 0;
    vv_csv_syntax syntax = vv_csv_syntax_of(",;\t|"[data[0] & 3]);
    syntax.spaced = data[0] & 4;
    if (!agrees_with_model(syntax, (vv_str){(const char *)data + 2, size - 2}, 1 + data[1]))
        abort();
    return 0;
}
