/* Reads JSON text into a value, for oa_value_parse_json() and for the answers of servers and
 * commands. It is the only file that knows yajl, which checks the grammar and calls back with each
 * token, so the value is built as the text is read. The whole document must be in memory. */
#include "base/format/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/value/items.h"

#include <limits.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <yajl/yajl_parse.h>

#define MAX_JSON_BYTES (INT_MAX - 1) /* so that a line and a column are ints */
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define WHITE_SPACE " \t\r\n"
#define ESCAPE_BYTES ((size_t)6) /* of \uXXXX */
#define QUOTED_TOKEN(token) #token
#define QUOTED(macro) QUOTED_TOKEN(macro)

/* Flags of read_json(). */
enum {
    REPAIR_UTF8 = 1, /* bytes that are not UTF-8 become U+FFFD, and are not refused */
    LONG_INTEGERS_AS_TEXT = 2
};

/* A list or a map whose closing bracket is still to come. */
typedef struct container {
    oa_value *items;
    oa_value *key; /* of the entry whose value comes next */
} container;

/* A piece of yajl's own memory. */
typedef struct block {
    LIST_ENTRY(block) link;
    max_align_t bytes[];
} block;

typedef struct reader {
    oa__buffer text; /* ends with a space of ours, which tells yajl that a last number is whole */
    unsigned flags;
    yajl_handle parser;
    size_t accepted; /* where the last good token ends */
    container *open; /* outermost first */
    size_t depth, capacity;
    oa_value *document;  /* once it is complete */
    oa_value **numerals; /* NULL unless the caller wants them */
    oa_status status;    /* why a callback refused its token */
    const char *problem;
    LIST_HEAD(, block) blocks;
    jmp_buf *out_of_memory;
} reader;

/* yajl's callbacks. Each gives 0 to stop it. */

static int accept_token(reader *self) {
    self->accepted = yajl_get_bytes_consumed(self->parser);
    return 1;
}

static int refuse_token(reader *self, oa_status status, const char *problem) {
    self->status = status;
    self->problem = problem;
    return 0;
}

/* Takes the value, which is NULL if memory ran out. */
static int add_value(reader *self, oa_value *value) {
    oa_status status = value ? OA_OK : OA_ERR_NOMEM;
    container *parent = self->depth ? &self->open[self->depth - 1] : NULL;
    if (!parent) {
        self->document = OA_MOVE(value);
    } else if (parent->key) {
        status = oa__value_put_take(&parent->items, &parent->key, &value, NULL);
    } else {
        status = oa_value_append_take(&parent->items, &value, NULL);
    }
    return status ? refuse_token(self, OA_ERR_NOMEM, NULL) : accept_token(self);
}

static int on_null(void *self) {
    return add_value(self, oa_value_new_null());
}

static int on_boolean(void *self, int truth) {
    return add_value(self, oa_value_new_bool(truth));
}

static oa_status keep_numeral(const reader *self, const char *text, size_t length) {
    if (!self->numerals || self->depth != 1 || !self->open[0].key)
        return OA_OK;
    OA_AUTO(oa_value) numeral = oa_value_new_text(text, length);
    return oa_value_put(self->numerals, self->open[0].key, numeral, NULL);
}

/* `text` is the number as it was written, in place. An integer beyond 64 bits becomes a float. */
static int on_number(void *context, const char *text, size_t length) {
    reader *self = context;
    char next = text[length];
    if ((next >= '0' && next <= '9') || (next && strchr("+-.eE", next))) /* 01 or 1.2.3 */
        return refuse_token(self, OA_ERR_INVALID, "malformed number");
    int64_t integer = 0;
    double real = 0;
    if (oa__text_parse_int(text, length, &integer))
        return add_value(self, oa_value_new_int(integer));
    if ((self->flags & LONG_INTEGERS_AS_TEXT) && strspn(text, "-0123456789") == length)
        return add_value(self, oa_value_new_text(text, length));
    if (!oa__text_parse_float(text, length, &real))
        return refuse_token(self, OA_ERR_INVALID, "the number is out of range");
    if (keep_numeral(self, text, length) != OA_OK)
        return refuse_token(self, OA_ERR_NOMEM, NULL);
    return add_value(self, oa_value_new_float(real));
}

static int on_string(void *self, const unsigned char *text, size_t length) {
    return add_value(self, oa_value_new_text((const char *)text, length));
}

static int on_key(void *context, const unsigned char *text, size_t length) {
    reader *self = context;
    oa_value *key = oa_value_new_text((const char *)text, length);
    self->open[self->depth - 1].key = key;
    return key ? accept_token(self) : refuse_token(self, OA_ERR_NOMEM, NULL);
}

/* An empty list or map takes no memory. */
static int open_container(reader *self, oa_value *empty) {
    if (self->depth == OA_VALUE_MAX_DEPTH)
        return refuse_token(
            self, OA_ERR_LIMIT,
            "lists and maps are nested more than " QUOTED(OA_VALUE_MAX_DEPTH) " deep");
    if (OA__RESERVE(self->open, self->capacity, self->depth + 1, NULL))
        return refuse_token(self, OA_ERR_NOMEM, NULL);
    self->open[self->depth++] = (container){.items = empty};
    return accept_token(self);
}

static int on_map(void *self) {
    return open_container(self, oa_value_new_map());
}

static int on_list(void *self) {
    return open_container(self, oa_value_new_list());
}

static int on_end(void *context) {
    reader *self = context;
    return add_value(self, self->open[--self->depth].items);
}

/* yajl does not check its allocations. So one that fails jumps out of it, over none of our frames,
 * and its blocks are freed from a list, whatever state it was in. */

static void *resize_block(void *context, void *bytes, size_t size) {
    reader *self = context;
    block *old = bytes ? (block *)bytes - 1 : NULL;
    if (old)
        LIST_REMOVE(old, link);
    block *resized = oa__realloc(old, 1, sizeof *resized + size);
    if (!resized) {
        oa__free(old);
        longjmp(*self->out_of_memory, 1);
    }
    LIST_INSERT_HEAD(&self->blocks, resized, link);
    return resized->bytes;
}

static void *new_block(void *self, size_t size) {
    return resize_block(self, NULL, size);
}

static void free_block_later(void *self, void *bytes) {
    (void)self, (void)bytes;
}

static void run_parser(reader *self) {
    static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                             .yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_map,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_end,
                                             .yajl_start_array = on_list,
                                             .yajl_end_array = on_end};
    if (setjmp(*self->out_of_memory)) {
        self->status = OA_ERR_NOMEM;
        return;
    }
    self->parser = yajl_alloc(
        &callbacks, &(yajl_alloc_funcs){new_block, resize_block, free_block_later, self}, self);
    yajl_config(self->parser, yajl_dont_validate_strings, 1); /* copy_text() has done that */
    /* Its verdict is not needed: the text is good if the document is whole and nothing follows. */
    yajl_parse(self->parser, (const unsigned char *)self->text.bytes, self->text.length);
}

/* Saying what is wrong, and where. */

static oa_status fail_at(const reader *self, size_t offset, oa_status status, const char *problem,
                         oa_error **err) {
    int line = 1;
    int column = 1;
    for (size_t i = 0; i < offset; i++) {
        char byte = self->text.bytes[i];
        line += byte == '\n';
        column = byte == '\n' ? 1 : column + (((unsigned char)byte & 0xC0) != 0x80);
    }
    OA_AUTO(oa_value) fields = oa_value_pack("{s:i, s:i}", "line", line, "column", column);
    OA_TRY(oa__made(fields, err));
    return oa_fail_with(err, status, &(oa_error_options){.fields = fields},
                        "invalid JSON at line %d, column %d: %s", line, column, problem);
}

static size_t skip_space(const reader *self, size_t offset) {
    return offset + strspn(self->text.bytes + offset, WHITE_SPACE);
}

/* The ':' or ',' that must come before the next token but a closing bracket, or else 0. */
static char separator_due(const reader *self) {
    if (!self->depth)
        return 0;
    const container *parent = &self->open[self->depth - 1];
    if (parent->key)
        return ':';
    return oa_value_count(parent->items) ? ',' : 0;
}

/* What is wrong with a token that is not a string. `separator` is the one before it, or 0. */
static const char *describe_token(const reader *self, const char *token, char separator) {
    static const char *const slips[][2] = {{"'", "strings and keys take double quotes"},
                                           {"/", "JSON has no comments"},
                                           {"#", "JSON has no comments"},
                                           {"```", "a Markdown fence is not JSON"},
                                           {"NaN", "JSON has no NaN"},
                                           {"Infinity", "JSON has no Infinity"}};
    for (size_t i = 0; i < OA__COUNT(slips); i++)
        if (strncmp(token, slips[i][0], strlen(slips[i][0])) == 0)
            return slips[i][1];
    if (self->document)
        return "unexpected character after the end of the document";
    if (separator != separator_due(self))
        return separator_due(self) == ':' ? "':' must follow a key"
                                          : "',' or the closing bracket must follow an item";
    if (separator == ',' && (*token == ']' || *token == '}'))
        return "no comma may follow the last item";
    if (self->depth && separator != ':' &&
        oa_value_kind(self->open[self->depth - 1].items) == OA_KIND_MAP)
        return "unexpected character; a key is a string in double quotes";
    return *token == '-' || (*token >= '0' && *token <= '9') ? "malformed number"
                                                             : "unexpected character";
}

static oa_status fail_in_string(const reader *self, oa_error **err) {
    size_t end = self->text.length - 1;
    size_t at = yajl_get_bytes_consumed(self->parser);
    if (at >= end)
        return fail_at(self, end, OA_ERR_INVALID, "the text ends inside a string", err);
    return fail_at(self, at, OA_ERR_INVALID,
                   (unsigned char)self->text.bytes[at] < ' '
                       ? "a line break or other control character in a string must be escaped"
                       : "JSON has no such escape",
                   err);
}

/* The mistake is in the token after the last good one. */
static oa_status fail_at_next_token(const reader *self, oa_error **err) {
    size_t at = skip_space(self, self->accepted);
    char separator = 0;
    if (separator_due(self) && self->text.bytes[at] == separator_due(self)) {
        separator = self->text.bytes[at];
        at = skip_space(self, at + 1);
    }
    const char *token = self->text.bytes + at;
    if (self->problem)
        return fail_at(self, at, self->status, self->problem, err);
    if (at == self->text.length)
        return fail_at(self, at - 1, OA_ERR_INVALID, "unexpected end of data", err);
    if (*token == '"' && !self->document && separator == separator_due(self))
        return fail_in_string(self, err);
    return fail_at(self, at, OA_ERR_INVALID, describe_token(self, token, separator), err);
}

/* Getting the text ready. */

/* Whether `text` starts with the escape of a surrogate whose second digit is one of `digits`. */
static bool is_surrogate(const char *text, const char *digits) {
    return text[0] == '\\' && text[1] == 'u' && (text[2] == 'd' || text[2] == 'D') && text[3] &&
           strchr(digits, text[3]) && strspn(text + 4, "0123456789abcdefABCDEF") >= 2;
}

/* Half of a surrogate pair stands for U+FFFD. yajl would join it with whatever follows. */
static void replace_lone_surrogates(char *text) {
    for (char *at = text; (at = strchr(at, '\\')) && at[1]; at += 2) {
        if (!is_surrogate(at, "89abcdefABCDEF"))
            continue;
        if (is_surrogate(at, "89abAB") && is_surrogate(at + ESCAPE_BYTES, "cdefCDEF"))
            at += ESCAPE_BYTES;
        else
            memcpy(at, "\\uFFFD", ESCAPE_BYTES); /* NOLINT(bugprone-not-null-terminated-result) */
    }
}

static oa_status copy_text(reader *self, const char *text, size_t length, oa_error **err) {
    if (length >= 2 && (memcmp(text, "\xFF\xFE", 2) == 0 || memcmp(text, "\xFE\xFF", 2) == 0))
        return fail_at(self, 0, OA_ERR_INVALID, "the text is UTF-16; save it as UTF-8", err);
    if (length >= 3 && memcmp(text, BYTE_ORDER_MARK, 3) == 0) {
        text += 3;
        length -= 3;
    }
    if (length == 0)
        return fail_at(self, 0, OA_ERR_INVALID, "the text is empty", err);
    if (length <= MAX_JSON_BYTES && (self->flags & REPAIR_UTF8))
        oa__utf8_repair(&self->text, text, length);
    else if (length <= MAX_JSON_BYTES)
        oa__buffer_append(&self->text, text, oa__utf8_valid_length(text, length));
    size_t copied = self->text.length;
    oa__buffer_append_byte(&self->text, ' ');
    OA_TRY(oa__buffer_check(&self->text, err));
    if (length > MAX_JSON_BYTES || copied > MAX_JSON_BYTES)
        return oa_fail(err, OA_ERR_LIMIT, "JSON may be at most %d bytes long", MAX_JSON_BYTES);
    if (copied < length)
        return fail_at(self, copied, OA_ERR_INVALID, "this is not UTF-8; save the text as UTF-8",
                       err);
    replace_lone_surrogates(self->text.bytes);
    /* JSON allows these two nowhere. yajl takes them for white space, but stops at a NUL. */
    self->text.bytes[strcspn(self->text.bytes, "\v\f")] = '\0';
    return OA_OK;
}

static void reader_release(reader *self) {
    while (self->depth--) {
        oa_value_free(self->open[self->depth].items);
        oa_value_free(self->open[self->depth].key);
    }
    for (block *next = LIST_FIRST(&self->blocks), *piece; (piece = next); oa__free(piece))
        next = LIST_NEXT(piece, link);
    oa__free(self->open);
    oa_value_free(self->document);
    oa__buffer_free(&self->text);
}

static oa_status read_json(const char *text, size_t length, unsigned flags, oa_value **out,
                           oa_value **numerals, oa_error **err) {
    *out = NULL;
    if (!text)
        length = 0;
    else if (length == OA_TERMINATED)
        length = strlen(text);
    jmp_buf out_of_memory;
    __attribute__((cleanup(reader_release)))
    reader self = {.flags = flags, .numerals = numerals, .out_of_memory = &out_of_memory};
    OA_TRY(copy_text(&self, text, length, err));
    run_parser(&self);
    if (self.status == OA_ERR_NOMEM)
        return oa__nomem(err);
    if (!self.document || skip_space(&self, self.accepted) < self.text.length)
        return fail_at_next_token(&self, err);
    *out = OA_MOVE(self.document);
    return OA_OK;
}

oa_status oa_value_parse_json(const char *text, size_t length, oa_value **out, oa_error **err) {
    return read_json(text, length, 0, out, NULL, err);
}

oa_status oa__json_read_row(const char *text, size_t length, oa_value **out, oa_value **numerals,
                            oa_error **err) {
    return read_json(text, length, LONG_INTEGERS_AS_TEXT, out, numerals, err);
}

oa_status oa__json_read_answer(const char *text, size_t length, oa_value **out, oa_error **err) {
    oa_status status = read_json(text, length, REPAIR_UTF8, out, NULL, NULL);
    return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
}
