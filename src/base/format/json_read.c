/* Reading JSON, and the only file that knows json-c.
 *
 * Even in its strict mode, json-c takes NaN, single quotes, `TRUE` and `1.`; clamps large integers;
 * ends a key at NUL; and mistakes U+1D800 and its like for surrogates. So one pass over the tokens
 * goes first. It refuses the former, and masks the escapes that json-c would get wrong. */
#include "base/format/json.h"
#include "base/memory.h"
#include "base/text.h"

#include <float.h>
#include <json.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define MAX_JSON_BYTES (INT_MAX - 1) /* json-c counts in ints */
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define DIGITS "0123456789"
#define ESCAPE_BYTES ((size_t)6)
#define QUOTED_TOKEN(token) #token
#define QUOTED(macro) QUOTED_TOKEN(macro)

/* Neither byte occurs in UTF-8. A masked escape keeps its length, so positions stay true. */
#define MASKED_NUL '\xFF'
#define MASK_PADDING '\xFE'

typedef struct reader {
    oa__buffer text;
    size_t at;
    int deepest;
    size_t longest_token;
    bool is_masked;
    bool repairs;        /* whether bytes that are not UTF-8 become U+FFFD, or are refused */
    const char *problem; /* what the pass over the tokens found at `at` */
    oa_status problem_status;
} reader;

static oa_status fail_at(const reader *self, size_t offset, oa_status status, const char *problem,
                         oa_error **err) {
    int line = 1;
    int column = 1;
    for (size_t i = 0; i < offset && i < self->text.length; i++) {
        char byte = self->text.bytes[i];
        line += byte == '\n';
        column = byte == '\n' ? 1 : column + (((unsigned char)byte & 0xC0) != 0x80);
    }
    OA_AUTO(oa_value) fields = oa_value_pack("{s:i, s:i}", "line", line, "column", column);
    OA_TRY(oa__made(fields, err));
    return oa_fail_with(err, status, &(oa_error_options){.fields = fields},
                        "invalid JSON at line %d, column %d: %s", line, column, problem);
}

/* The UTF-16 unit of the \u escape at `text`, or -1 if there is none. */
static long escaped_unit(const char *text) {
    char digits[5] = "";
    if (text[0] != '\\' || text[1] != 'u')
        return -1;
    memcpy(digits, text + 2, strnlen(text + 2, 4));
    return strspn(digits, DIGITS "abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

static void mask(reader *self, const char *bytes, size_t length, size_t escape_length) {
    memset(self->text.bytes + self->at, MASK_PADDING, escape_length);
    memcpy(self->text.bytes + self->at, bytes, length);
    self->at += escape_length;
    self->is_masked = true;
}

static void scan_escape(reader *self) {
    const char *escape = self->text.bytes + self->at;
    long unit = escaped_unit(escape);
    long low = unit >= 0xD800 && unit < 0xDC00 ? escaped_unit(escape + ESCAPE_BYTES) : -1;
    if (unit == 0) {
        mask(self, &(char){MASKED_NUL}, 1, ESCAPE_BYTES);
    } else if (low >= 0xDC00 && low < 0xE000) {
        OA__BUFFER(character);
        oa__utf8_append(&character, (uint32_t)(0x10000 + (unit - 0xD800) * 0x400 + low - 0xDC00));
        self->text.failed |= character.failed;
        mask(self, oa__buffer_text(&character), character.length, 2 * ESCAPE_BYTES);
    } else {
        self->at += escape[1] ? 2 : 1;
    }
}

/* Each of these moves past one token, or else names what is wrong with it. */

static const char *scan_string(reader *self) {
    for (self->at++;; scan_escape(self)) {
        const char *rest = self->text.bytes + self->at;
        self->at += oa__json_plain_length(rest, self->text.length - self->at);
        char byte = self->text.bytes[self->at];
        if (self->at == self->text.length)
            return "the text ends inside a string";
        if (byte == '"')
            break;
        if (byte != '\\')
            return "a line break or other control character in a string must be escaped";
    }
    self->at++;
    return NULL;
}

static bool skip_digits(const char **at) {
    const char *start = *at;
    while (**at >= '0' && **at <= '9')
        ++*at;
    return *at > start;
}

static const char *scan_number(reader *self) {
    static const char malformed[] = "malformed number";
    const char *start = self->text.bytes + self->at;
    const char *first_digit = start + (*start == '-');
    const char *at = first_digit;
    if (!skip_digits(&at) || (*first_digit == '0' && at > first_digit + 1))
        return malformed;
    const char *integer_end = at;
    if (*at == '.' && (at++, !skip_digits(&at)))
        return malformed;
    bool has_exponent = *at == 'e' || *at == 'E';
    if (has_exponent && (at += 1 + (at[1] == '+' || at[1] == '-'), !skip_digits(&at)))
        return malformed;
    if (*at && strchr("+-.eE", *at))
        return malformed;
    size_t length = (size_t)(at - start);
    if (at == integer_end && !oa__text_parse_int(start, length, &(int64_t){0}))
        return "the integer does not fit in 64 bits";
    bool may_overflow = has_exponent || integer_end - first_digit > DBL_MAX_10_EXP;
    if (may_overflow && !oa__text_parse_float(start, length, &(double){0}))
        return "the number is out of range";
    self->at += length;
    return NULL;
}

static const struct {
    const char *start;
    const char *problem;
} slips[] = {{"'", "strings and keys take double quotes"},
             {"/", "JSON has no comments"},
             {"#", "JSON has no comments"},
             {"```", "a Markdown fence is not JSON"},
             {"NaN", "JSON has no NaN"},
             {"Infinity", "JSON has no Infinity"}};

static const char *scan_word(reader *self) {
    static const char *const words[] = {"true", "false", "null"};
    const char *start = self->text.bytes + self->at;
    for (size_t i = 0; i < OA__COUNT(words); i++) {
        if (strncmp(start, words[i], strlen(words[i])) == 0) {
            self->at += strlen(words[i]);
            return NULL;
        }
    }
    for (size_t i = 0; i < OA__COUNT(slips); i++)
        if (strncmp(start, slips[i].start, strlen(slips[i].start)) == 0)
            return slips[i].problem;
    return "unexpected character";
}

static const char *scan_token(reader *self, int *depth) {
    char byte = self->text.bytes[self->at];
    switch (byte) {
    case '"': return scan_string(self);
    case '[':
    case '{':
        if (++*depth > OA_VALUE_MAX_DEPTH) {
            self->problem_status = OA_ERR_LIMIT;
            return "lists and maps are nested more than " QUOTED(OA_VALUE_MAX_DEPTH) " deep";
        }
        self->deepest = *depth > self->deepest ? *depth : self->deepest;
        break;
    case ']':
    case '}': --*depth; break;
    case ',':
    case ':':
    case ' ':
    case '\t':
    case '\r':
    case '\n': break;
    default:
        return byte == '-' || (byte >= '0' && byte <= '9') ? scan_number(self) : scan_word(self);
    }
    self->at++;
    return NULL;
}

static oa_value *new_string(const reader *self, const char *bytes, size_t length) {
    if (!self->is_masked)
        return oa_value_new_text(bytes, length);
    OA__BUFFER(text);
    for (size_t i = 0; i < length; i++)
        if (bytes[i] != MASK_PADDING)
            oa__buffer_append(&text, bytes[i] == MASKED_NUL ? "" : bytes + i, 1);
    return text.failed ? NULL : oa_value_new_text(text.bytes, text.length);
}

/* These give NULL only if memory ran out. */

static oa_value *convert(const reader *self, json_object *node);

static oa_value *convert_array(const reader *self, json_object *array) {
    OA_AUTO(oa_value) list = oa_value_new_list();
    for (size_t i = 0, count = json_object_array_length(array); i < count; i++) {
        oa_value *item = convert(self, json_object_array_get_idx(array, i));
        if (oa_value_append_take(&list, &item, NULL))
            return NULL;
    }
    return OA_MOVE(list);
}

static oa_value *convert_object(const reader *self, json_object *object) {
    OA_AUTO(oa_value) map = oa_value_new_map();
    struct json_object_iterator at = json_object_iter_begin(object);
    struct json_object_iterator end = json_object_iter_end(object);
    for (; !json_object_iter_equal(&at, &end); json_object_iter_next(&at)) {
        const char *name = json_object_iter_peek_name(&at);
        OA_AUTO(oa_value) key = new_string(self, name, strlen(name));
        OA_AUTO(oa_value) item = convert(self, json_object_iter_peek_value(&at));
        if (oa_value_put(&map, key, item, NULL))
            return NULL;
    }
    return OA_MOVE(map);
}

static oa_value *convert(const reader *self, json_object *node) {
    switch (json_object_get_type(node)) {
    case json_type_boolean: return oa_value_new_bool(json_object_get_boolean(node));
    case json_type_int: return oa_value_new_int(json_object_get_int64(node));
    case json_type_double: return oa_value_new_float(json_object_get_double(node));
    case json_type_string:
        return new_string(self, json_object_get_string(node),
                          (size_t)json_object_get_string_len(node));
    case json_type_array: return convert_array(self, node);
    case json_type_object: return convert_object(self, node);
    default: return oa_value_new_null();
    }
}

static const char *describe(const reader *self, enum json_tokener_error code, size_t offset) {
    const char *at = self->text.bytes + offset;
    bool is_at_closer = offset < self->text.length && (*at == ']' || *at == '}');
    while (at > self->text.bytes && strchr(" \t\r\n", at[-1]))
        at--;
    if (is_at_closer && at > self->text.bytes && at[-1] == ',')
        return "no comma may follow the last item";
    return json_tokener_error_desc(code);
}

/* json-c leaves out of a string what it has no memory for, so it gets the room beforehand. */
static json_tokener *new_tokener(const reader *self) {
    json_tokener *tokener = json_tokener_new_ex(self->deepest + 1);
    if (tokener && printbuf_memset(tokener->pb, 0, 0, (int)self->longest_token + 1) != 0) {
        json_tokener_free(tokener);
        return NULL;
    }
    return tokener;
}

/* json-c reads as far as the first bad token, so that the earlier of two mistakes is reported. */
static oa_status parse(reader *self, oa_value **out, oa_error **err) {
    json_tokener *tokener = new_tokener(self);
    OA_TRY(oa__made(tokener, err));
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    int length = (int)self->at + (self->problem ? 0 : 1); /* the NUL says that no more follows */
    json_object *root = json_tokener_parse_ex(tokener, self->text.bytes, length);
    enum json_tokener_error code = json_tokener_get_error(tokener);
    size_t offset = json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);
    /* When its memory runs out, it stops early and calls what it has by then a success. */
    if (code == json_tokener_success && !self->problem && offset >= self->at)
        *out = convert(self, root);
    json_object_put(root);
    if (code != json_tokener_success && code != json_tokener_continue)
        return fail_at(self, offset, OA_ERR_INVALID, describe(self, code, offset), err);
    if (self->problem)
        return fail_at(self, self->at, self->problem_status, self->problem, err);
    if (code == json_tokener_continue)
        return fail_at(self, self->at, OA_ERR_INVALID, "unexpected end of data", err);
    return oa__made(*out, err);
}

static oa_status copy_text(reader *self, const char *text, size_t length, oa_error **err) {
    if (length <= MAX_JSON_BYTES && self->repairs)
        oa__utf8_repair(&self->text, text, length);
    else if (length <= MAX_JSON_BYTES)
        oa__buffer_append(&self->text, text, oa__utf8_valid_length(text, length));
    OA_TRY(oa__buffer_check(&self->text, err));
    if (length > MAX_JSON_BYTES || self->text.length > MAX_JSON_BYTES)
        return oa_fail(err, OA_ERR_LIMIT, "JSON may be at most %d bytes long", MAX_JSON_BYTES);
    if (self->text.length < length)
        return fail_at(self, self->text.length, OA_ERR_INVALID,
                       "this is not UTF-8; save the text as UTF-8", err);
    return OA_OK;
}

static oa_status read_document(reader *self, const char *text, size_t length, oa_value **out,
                               oa_error **err) {
    if (length >= 2 && (memcmp(text, "\xFF\xFE", 2) == 0 || memcmp(text, "\xFE\xFF", 2) == 0))
        return fail_at(self, 0, OA_ERR_INVALID, "the text is UTF-16; save it as UTF-8", err);
    size_t start = length >= 3 && memcmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    if (length == start)
        return fail_at(self, 0, OA_ERR_INVALID, "the text is empty", err);
    OA_TRY(copy_text(self, text + start, length - start, err));
    for (int depth = 0; self->at < self->text.length && !self->problem;) {
        size_t token = self->at;
        self->problem = scan_token(self, &depth);
        if (self->at - token > self->longest_token)
            self->longest_token = self->at - token;
    }
    OA_TRY(oa__buffer_check(&self->text, err));
    return parse(self, out, err);
}

static oa_status read_json(reader self, const char *text, size_t length, oa_value **out,
                           oa_error **err) {
    *out = NULL;
    if (!text)
        length = 0;
    else if (length == OA_TERMINATED)
        length = strlen(text);
    self.problem_status = OA_ERR_INVALID;
    oa_status status = read_document(&self, text, length, out, err);
    oa__buffer_free(&self.text);
    return status;
}

oa_status oa_value_parse_json(const char *text, size_t length, oa_value **out, oa_error **err) {
    return read_json((reader){.repairs = false}, text, length, out, err);
}

oa_status oa__json_read_answer(const char *text, size_t length, oa_value **out, oa_error **err) {
    oa_status status = read_json((reader){.repairs = true}, text, length, out, NULL);
    return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
}
