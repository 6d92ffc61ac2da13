/* Turns a YAML mistake into an error with its line and column, and names the slip that commonly
 * lies behind it. yaml.c calls it, with the text that libyaml was reading. */
#include "base/format/yaml_error.h"

#include "base/buffer.h"
#include "base/memory.h"

#include <string.h>

oa__yaml_place oa__yaml_place_of(yaml_mark_t mark) {
    return (oa__yaml_place){(uint32_t)mark.line + 1, (uint32_t)mark.column + 1};
}

oa_status oa__yaml_blame(oa__yaml_place place, oa_status status, oa_error **err) {
    if (status == OA_OK || status == OA_ERR_NOMEM || !err)
        return status;
    OA_AUTO(oa_value) fields = oa_value_pack("{s:i, s:i, s:s}", "line", (int)place.line, "column",
                                             (int)place.column, "problem", oa_error_summary(*err));
    OA_TRY(oa__made(fields, err));
    return oa_fail_with(err, status, &(oa_error_options){.fields = fields},
                        "line %u, column %u: %s", place.line, place.column,
                        oa_value_string(oa_value_get(fields, "problem")));
}

static oa__yaml_place place_of_byte(const char *text, size_t length, size_t offset) {
    oa__yaml_place place = {1, 1};
    for (size_t i = 0; i < offset && i < length; i++) {
        if (text[i] == '\n')
            place = (oa__yaml_place){place.line + 1, 1};
        else if ((text[i] & 0xC0) != 0x80)
            place.column++;
    }
    return place;
}

/* What commonly lies behind a syntax error, by what its line holds. */
static const struct {
    const char *sign;
    const char *advice;
} causes[] = {
    {"```", "; remove the Markdown fence"},
    {"\xC2\xA0", "; there is a no-break space here, where YAML needs a plain one"},
    {"{{", "; " OA__YAML_QUOTING_ADVICE},
    {"{%", "; " OA__YAML_QUOTING_ADVICE},
    {"${", "; " OA__YAML_QUOTING_ADVICE},
    {"\t", "; indent with spaces, not tabs"},
    {"\\ud", "; write the character itself, since YAML has no surrogate escapes"},
};

/* NULL if the line, counted from 0, shows no known cause. */
static const char *advice_for_line(const char *text, size_t text_length, size_t line) {
    const char *start = text;
    const char *end = text + text_length;
    for (; line > 0 && start < end; start++)
        line -= *start == '\n';
    const char *newline = memchr(start, '\n', (size_t)(end - start));
    size_t length = (size_t)((newline ? newline : end) - start);
    for (size_t i = 0; i < OA__COUNT(causes); i++)
        if (memmem(start, length, causes[i].sign, strlen(causes[i].sign)))
            return causes[i].advice;
    return NULL;
}

oa_status oa__yaml_fail_syntax(const yaml_parser_t *parser, const char *text, size_t length,
                               oa_error **err) {
    if (parser->error == YAML_MEMORY_ERROR)
        return oa__nomem(err);
    if (parser->error == YAML_READER_ERROR)
        return oa__yaml_blame(
            place_of_byte(text, length, parser->problem_offset),
            oa_fail(err, OA_ERR_INVALID, "%s; save the file as UTF-8 text", parser->problem), err);
    size_t line = parser->problem_mark.line;
    const char *advice = advice_for_line(text, length, line);
    /* This one passes for part of a key, so the error comes some lines later. */
    const char *no_break = memmem(text, length, ":\xC2\xA0", 3);
    if (!advice && no_break)
        return oa__yaml_refuse(place_of_byte(text, length, (size_t)(no_break + 1 - text)),
                               "this is a no-break space, where YAML needs a plain one", err);
    OA__BUFFER(context);
    if (parser->context && parser->context_mark.line != line)
        oa__buffer_format(&context, " %s from line %zu", parser->context,
                          parser->context_mark.line + 1);
    oa_status status = oa_fail(err, OA_ERR_INVALID, "%s%s%s", parser->problem,
                               oa__buffer_text(&context), advice ? advice : "");
    return oa__yaml_blame(oa__yaml_place_of(parser->problem_mark), status, err);
}
