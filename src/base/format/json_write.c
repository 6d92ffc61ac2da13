/* Writes a value as JSON, for oa_value_to_json(), request bodies and the stores. It relies on what
 * every value guarantees: valid UTF-8, finite floats and a bounded depth. */
#include "base/format/json.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/value/value.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define INDENT_SPACES 2
#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

static bool needs_escape(char byte) {
    return (unsigned char)byte < 0x20 || byte == '"' || byte == '\\';
}

/* Tests eight bytes at once: a subtraction borrows from the top bit of each byte that is smaller.
 */
static bool any_needs_escape(const char *bytes) {
    uint64_t word = 0;
    memcpy(&word, bytes, sizeof word);
    uint64_t borrows = (word - EACH_BYTE(0x20)) | ((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) |
                       ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1));
    return (borrows & ~word & EACH_BYTE(0x80)) != 0;
}

/* How many bytes from the start stand for themselves in a JSON string. */
static size_t plain_length(const char *text, size_t length) {
    size_t at = 0;
    while (length - at >= 8 && !any_needs_escape(text + at))
        at += 8;
    if (length - at < 8 && length >= 8 && !any_needs_escape(text + length - 8))
        return length;
    while (at < length && !needs_escape(text[at]))
        at++;
    return at;
}

static void write_escape(oa__buffer *out, uint8_t byte) {
    static const char letters['\\' + 1] = {['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n', ['\r'] = 'r',
                                           ['\t'] = 't', ['"'] = '"',  ['\\'] = '\\'};
    char escape[] = "\\u00XX";
    if (letters[byte])
        escape[1] = letters[byte];
    else
        oa__hex_encode(&byte, 1, escape + 4);
    oa__buffer_append(out, escape, letters[byte] ? 2 : 6);
}

void oa__json_write_string(oa__buffer *out, const char *text, size_t length) {
    oa__buffer_append_byte(out, '"');
    for (size_t at = 0; at < length;) {
        size_t plain = plain_length(text + at, length - at);
        oa__buffer_append(out, text + at, plain);
        at += plain;
        if (at < length)
            write_escape(out, (uint8_t)text[at++]);
    }
    oa__buffer_append_byte(out, '"');
}

static void break_line(oa__buffer *out, unsigned flags, size_t level) {
    char *line =
        flags & OA_JSON_INDENTED ? oa__buffer_extend(out, 1 + level * INDENT_SPACES) : NULL;
    if (line) {
        line[0] = '\n';
        memset(line + 1, ' ', level * INDENT_SPACES);
    }
}

/* UTF-8 sorts by its bytes as it does by its code points. */
static int compare_keys(const void *left, const void *right, void *map) {
    const oa_value *one = oa_value_key_at(map, *(const size_t *)left);
    const oa_value *other = oa_value_key_at(map, *(const size_t *)right);
    size_t one_length = oa_value_count(one);
    size_t other_length = oa_value_count(other);
    int order = memcmp(oa_value_string(one), oa_value_string(other),
                       one_length < other_length ? one_length : other_length);
    return order ? order : (one_length > other_length) - (one_length < other_length);
}

static size_t *sort_entries(oa__buffer *out, const oa_value *map) {
    size_t count = oa_value_count(map);
    size_t *order = oa__realloc(NULL, count, sizeof *order);
    if (!order) {
        out->failed = true;
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_keys, (void *)map);
    return order;
}

static void write_value(oa__buffer *out, const oa_value *value, unsigned flags, size_t level);

static void write_container(oa__buffer *out, const oa_value *value, unsigned flags, size_t level,
                            bool keeps_order) {
    bool is_map = oa_value_kind(value) == OA_KIND_MAP;
    size_t count = oa_value_count(value);
    bool is_sorted = is_map && count > 1 && (flags & OA_JSON_SORTED) && !keeps_order;
    OA__AUTO(size_t) order = is_sorted ? sort_entries(out, value) : NULL;
    oa__buffer_append_byte(out, is_map ? '{' : '[');
    for (size_t i = 0; i < count && !out->failed; i++) {
        size_t index = order ? order[i] : i;
        if (i)
            oa__buffer_append_byte(out, ',');
        break_line(out, flags, level + 1);
        if (is_map) {
            const oa_value *key = oa_value_key_at(value, index);
            oa__json_write_string(out, oa_value_string(key), oa_value_count(key));
            oa__buffer_append_byte(out, ':');
            if (flags & OA_JSON_INDENTED)
                oa__buffer_append_byte(out, ' ');
        }
        const oa_value *item = oa_value_at(value, index);
        if ((flags & OA__JSON_PROPERTIES_IN_ORDER) && oa_value_kind(item) == OA_KIND_MAP &&
            oa__value_is(oa_value_key_at(value, index), "properties"))
            write_container(out, item, flags, level + 1, true);
        else
            write_value(out, item, flags, level + 1);
    }
    if (count)
        break_line(out, flags, level);
    oa__buffer_append_byte(out, is_map ? '}' : ']');
}

static void write_value(oa__buffer *out, const oa_value *value, unsigned flags, size_t level) {
    switch (oa_value_kind(value)) {
    case OA_KIND_NULL: oa__buffer_append_string(out, "null"); break;
    case OA_KIND_BOOL:
        oa__buffer_append_string(out, oa_value_bool(value) ? "true" : "false");
        break;
    case OA_KIND_INT: oa__text_append_int(out, oa_value_int(value)); break;
    case OA_KIND_FLOAT: oa__text_append_float(out, oa_value_float(value)); break;
    case OA_KIND_STRING:
        oa__json_write_string(out, oa_value_string(value), oa_value_count(value));
        break;
    case OA_KIND_LIST:
    case OA_KIND_MAP: write_container(out, value, flags, level, false); break;
    }
}

void oa__json_write(oa__buffer *out, const oa_value *value, unsigned flags) {
    write_value(out, value, flags, 0);
}

oa_status oa_value_to_json(const oa_value *value, unsigned flags, oa_value **out, oa_error **err) {
    OA__BUFFER(text);
    oa__json_write(&text, value, flags);
    return oa__buffer_to_value(&text, out, err);
}

oa_status oa_value_print(const oa_value *value, FILE *stream, oa_error **err) {
    OA__BUFFER(text);
    oa__json_write(&text, value, 0);
    oa__buffer_append_byte(&text, '\n');
    OA_TRY(oa__buffer_check(&text, err));
    if (fwrite(text.bytes, 1, text.length, stream) != text.length || fflush(stream) != 0)
        return oa__fail_errno(err, OA_ERR_IO, errno, "cannot write the value");
    return OA_OK;
}
