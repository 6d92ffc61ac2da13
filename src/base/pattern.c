/* Compiles regular expressions with PCRE2, in ECMA-262's dialect, and searches with a bound on the
 * work. Schemas and the `matches` filter call it. Patterns and subjects are valid UTF-8. */
#include "base/pattern.h"

#include "base/buffer.h"
#include "base/memory.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

enum {
    BYTES_PER_STEP = 16,
    MAX_BACKTRACKING_KIB = 128 * 1024
};

struct oa__pattern {
    pcre2_general_context *memory;
    pcre2_code *code;
};

static void *allocate(size_t size, void *data) {
    (void)data;
    return oa__alloc(size);
}

static void release(void *block, void *data) {
    (void)data;
    oa__free(block);
}

/* ECMA-262 has long names for Unicode's general categories, which PCRE2 lacks. */
static const struct {
    const char *ecma, *pcre;
} property_names[] = {
    {"Letter}", "L}"},
    {"Lowercase_Letter}", "Ll}"},
    {"Uppercase_Letter}", "Lu}"},
    {"Titlecase_Letter}", "Lt}"},
    {"Cased_Letter}", "L&}"},
    {"Modifier_Letter}", "Lm}"},
    {"Other_Letter}", "Lo}"},
    {"Mark}", "M}"},
    {"Nonspacing_Mark}", "Mn}"},
    {"Number}", "N}"},
    {"Decimal_Number}", "Nd}"},
    {"digit}", "Nd}"},
    {"Punctuation}", "P}"},
    {"Symbol}", "S}"},
    {"Currency_Symbol}", "Sc}"},
    {"Separator}", "Z}"},
    {"Space_Separator}", "Zs}"},
    {"Control}", "Cc}"},
};

/* Writes PCRE2's name for the property at `text`, if it differs. Returns the bytes replaced. */
static size_t translate_property(oa__buffer *out, const char *text) {
    for (size_t i = 0; i < OA__COUNT(property_names); i++) {
        size_t length = strlen(property_names[i].ecma);
        if (strncmp(text, property_names[i].ecma, length) == 0) {
            oa__buffer_append_string(out, property_names[i].pcre);
            return length;
        }
    }
    return 0;
}

static void translate(oa__buffer *out, const char *text, size_t length) {
    for (size_t at = 0; at < length;) {
        bool property = !strncmp(text + at, "\\p{", 3) || !strncmp(text + at, "\\P{", 3);
        size_t unit = property ? 3 : text[at] == '\\' && at + 1 < length ? 2 : 1;
        oa__buffer_append(out, text + at, unit);
        at += unit;
        if (property)
            at += translate_property(out, text + at);
    }
}

static oa_status compile(oa__pattern *pattern, const oa__buffer *text, oa_error **err) {
    pattern->memory = pcre2_general_context_create(allocate, release, NULL);
    OA_TRY(oa__made(pattern->memory, err));
    pcre2_compile_context *context = pcre2_compile_context_create(pattern->memory);
    OA_TRY(oa__made(context, err));
    pcre2_set_compile_extra_options(context, PCRE2_EXTRA_ALT_BSUX);
    int code = 0;
    size_t offset = 0;
    pattern->code =
        pcre2_compile((PCRE2_SPTR)oa__buffer_text(text), text->length,
                      PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_ALLOW_EMPTY_CLASS |
                          PCRE2_MATCH_UNSET_BACKREF | PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT,
                      &code, &offset, context);
    pcre2_compile_context_free(context);
    if (pattern->code)
        return OA_OK;
    if (code == PCRE2_ERROR_HEAP_FAILED)
        return oa__nomem(err);
    PCRE2_UCHAR reason[160];
    pcre2_get_error_message(code, reason, sizeof reason);
    return oa_fail(err, OA_ERR_INVALID, "not a regular expression: %s", (const char *)reason);
}

oa_status oa__pattern_compile(const oa_value *text, oa__pattern **out, oa_error **err) {
    *out = NULL;
    OA__BUFFER(translated);
    translate(&translated, oa_value_string(text), oa_value_count(text));
    OA_TRY(oa__buffer_check(&translated, err));
    oa__pattern *pattern = OA__NEW(oa__pattern);
    OA_TRY(oa__made(pattern, err));
    oa_status status = compile(pattern, &translated, err);
    if (status == OA_OK)
        *out = pattern;
    else
        oa__pattern_free(pattern);
    return status;
}

void oa__pattern_free(oa__pattern *pattern) {
    if (!pattern)
        return;
    pcre2_code_free(pattern->code);
    pcre2_general_context_free(pattern->memory);
    oa__free(pattern);
}

typedef struct meter {
    size_t steps_left;
    size_t position;
} meter;

/* PCRE2's own match limit starts afresh at each position of the subject and does not count the
 * characters that a repeat scans, so it lets `[a-z]+@` take hours over a long text. This is called
 * before each item of the pattern, and charges for both. */
static int charge(pcre2_callout_block *block, void *data) {
    meter *spent = data;
    size_t now = block->current_position;
    size_t moved = now > spent->position ? now - spent->position : spent->position - now;
    size_t cost = 1 + (moved / BYTES_PER_STEP);
    if (cost > spent->steps_left)
        return PCRE2_ERROR_CALLOUT;
    spent->steps_left -= cost;
    spent->position = now;
    return 0;
}

oa_status oa__pattern_search(const oa__pattern *pattern, const oa_value *text, size_t *steps_left,
                             bool *found, oa_error **err) {
    pcre2_match_context *context = pcre2_match_context_create(pattern->memory);
    pcre2_match_data *match = pcre2_match_data_create(1, pattern->memory);
    meter spent = {.steps_left = *steps_left};
    int result = PCRE2_ERROR_NOMEMORY;
    if (context && match) {
        pcre2_set_callout(context, charge, &spent);
        pcre2_set_heap_limit(context, MAX_BACKTRACKING_KIB);
        result = pcre2_match(pattern->code, (PCRE2_SPTR)oa_value_string(text), oa_value_count(text),
                             0, PCRE2_NO_UTF_CHECK, match, context);
    }
    pcre2_match_data_free(match);
    pcre2_match_context_free(context);
    *steps_left = spent.steps_left;
    *found = result >= 0;
    if (result == PCRE2_ERROR_NOMEMORY)
        return oa__nomem(err);
    if (result < 0 && result != PCRE2_ERROR_NOMATCH)
        return oa_fail(err, OA_ERR_LIMIT,
                       "a pattern of the schema needs too much work on %zu bytes",
                       oa_value_count(text));
    return OA_OK;
}
