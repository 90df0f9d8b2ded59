/* simdjson's On Demand interface hands over a number's own digits. It checks only what is visited,
 * so every value is. */
#include "decode/json_tape.h"

#include <new>
#include <vector>

#include <simdjson.h>

namespace od = simdjson::ondemand;
using simdjson::error_code;

static_assert(simdjson::SIMDJSON_PADDING <= VV_TAPE_PADDING, "callers pad the text too little");

struct vv_tape {
    od::parser parser;
    od::document document;
    std::vector<vv_token> tokens;
    const char *place = nullptr;
};

namespace {

void add(vv_tape &tape, vv_token_kind kind, const char *data, size_t len) {
    vv_token &token = tape.tokens.emplace_back();
    token = {data, static_cast<uint32_t>(len), kind};
}

/* Adds a string that has no escapes, without copying it. `start` follows its opening quote. */
bool add_plain(vv_tape &tape, const char *start) {
    const char *end = start;
    while (*end != '"' && *end != '\\')
        end++;
    if (*end == '"')
        add(tape, VV_TOKEN_STRING, start, end - start);
    return *end == '"';
}

error_code add_escaped(vv_tape &tape, simdjson::simdjson_result<std::string_view> result) {
    SIMDJSON_TRY(result.error());
    std::string_view text = result.value_unsafe();
    add(tape, VV_TOKEN_ESCAPED, text.data(), text.size());
    return simdjson::SUCCESS;
}

error_code add_value(vv_tape &tape, od::value &value, int depth);

error_code add_object(vv_tape &tape, simdjson::simdjson_result<od::object> object, int depth) {
    SIMDJSON_TRY(object.error());
    size_t at = tape.tokens.size();
    add(tape, VV_TOKEN_OBJECT, nullptr, 0);
    for (auto member : object.value_unsafe()) {
        SIMDJSON_TRY(member.error());
        od::field &field = member.value_unsafe();
        if (!add_plain(tape, field.key().raw()))
            SIMDJSON_TRY(add_escaped(tape, field.unescaped_key()));
        SIMDJSON_TRY(add_value(tape, field.value(), depth));
        tape.tokens[at].len++;
    }
    return simdjson::SUCCESS;
}

error_code add_array(vv_tape &tape, simdjson::simdjson_result<od::array> array, int depth) {
    SIMDJSON_TRY(array.error());
    size_t at = tape.tokens.size();
    add(tape, VV_TOKEN_ARRAY, nullptr, 0);
    for (auto element : array.value_unsafe()) {
        SIMDJSON_TRY(element.error());
        SIMDJSON_TRY(add_value(tape, element.value_unsafe(), depth));
        tape.tokens[at].len++;
    }
    return simdjson::SUCCESS;
}

/* `depth` counts the containers around the value. */
error_code add_value(vv_tape &tape, od::value &value, int depth) {
    if (tape.tokens.size() >= VV_TAPE_MAX_TOKENS)
        return simdjson::CAPACITY;
    std::string_view token = value.raw_json_token();
    tape.place = token.data();
    switch (*token.data()) {
    case '{':
    case '[':
        if (depth == VV_TAPE_MAX_DEPTH)
            return simdjson::DEPTH_ERROR;
        return token[0] == '{' ? add_object(tape, value.get_object(), depth + 1)
                               : add_array(tape, value.get_array(), depth + 1);
    case '"':
        /* A string must be consumed: in skipping one, simdjson would take it for a name if a colon
         * came next. */
        if (add_plain(tape, token.data() + 1))
            return value.get_raw_json_string().error();
        return add_escaped(tape, value.get_string());
    case '}':
    case ']':
    case ',':
    case ':':
        return simdjson::TAPE_ERROR;
    default:
        add(tape, VV_TOKEN_WORD, token.data(), token.size());
        return simdjson::SUCCESS;
    }
}

error_code add_document(vv_tape &tape, const char *text, size_t len) {
    SIMDJSON_TRY(tape.parser.iterate(text, len, len + VV_TAPE_PADDING).get(tape.document));
    SIMDJSON_TRY(add_object(tape, tape.document.get_object(), 1));
    bool more = tape.document.current_location().get(tape.place) == simdjson::SUCCESS;
    return more ? simdjson::TAPE_ERROR : simdjson::SUCCESS;
}

vv_tape_fault fault_of(error_code code) {
    switch (code) {
    case simdjson::SUCCESS:
        return VV_TAPE_OK;
    case simdjson::UTF8_ERROR:
        return VV_TAPE_UTF8;
    case simdjson::UNESCAPED_CHARS:
        return VV_TAPE_CONTROL;
    case simdjson::STRING_ERROR:
        return VV_TAPE_ESCAPE;
    case simdjson::DEPTH_ERROR:
        return VV_TAPE_TOO_DEEP;
    case simdjson::CAPACITY:
        return VV_TAPE_TOO_MANY;
    case simdjson::MEMALLOC:
        return VV_TAPE_NO_MEMORY;
    default:
        return VV_TAPE_SYNTAX;
    }
}

} // namespace

vv_tape *vv_tape_new(void) {
    return new (std::nothrow) vv_tape;
}

void vv_tape_close(vv_tape *tape) {
    delete tape;
}

vv_tape_fault vv_tape_read(vv_tape *tape, const char *text, size_t len, const vv_token **tokens) {
    tape->tokens.clear();
    tape->place = nullptr;
    try {
        vv_tape_fault fault = fault_of(add_document(*tape, text, len));
        *tokens = tape->tokens.data();
        return fault;
    } catch (const std::bad_alloc &) {
        return VV_TAPE_NO_MEMORY;
    }
}

const char *vv_tape_place(const vv_tape *tape) {
    return tape->place;
}
