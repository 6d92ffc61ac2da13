/* Reads one environment variable as text, a choice, a number or a list of pairs, by OpenTelemetry's
 * rules. environment.c calls it. It assumes that no thread changes the environment meanwhile. */
#include "telemetry/export/environment_variable.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"

static void trim(const char **text, size_t *length) {
    for (; *length > 0 && strchr(SPACES, **text); --*length)
        ++*text;
    while (*length > 0 && strchr(SPACES, (*text)[*length - 1]))
        --*length;
}

oa__variable oa__variable_get(const char *format, ...) {
    oa__variable variable = {0};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(variable.name, sizeof variable.name, format, arguments);
    va_end(arguments);
    const char *text = getenv(variable.name);
    variable.length = text ? strlen(text) : 0;
    trim(&text, &variable.length);
    variable.text = variable.length > 0 ? text : NULL;
    return variable;
}

void oa__variable_ignore(const oa__variable *variable, const char *expected) {
    oa__log(OA_LOG_WARNING, "%s is ignored: it must be %s", variable->name, expected);
}

oa_status oa__variable_copy(oa__variable variable, char **out, oa_error **err) {
    *out = NULL;
    return variable.text ? oa__made(*out = oa__strndup(variable.text, variable.length), err)
                         : OA_OK;
}

bool oa__variable_is(oa__variable variable, const char *word) {
    return variable.text && variable.length == strlen(word) &&
           strncasecmp(variable.text, word, variable.length) == 0;
}

int oa__variable_choice(oa__variable variable, const char *const *words, int fallback) {
    if (!variable.text)
        return fallback;
    OA__BUFFER(expected);
    for (int i = 0; words[i]; i++) {
        if (oa__variable_is(variable, words[i]))
            return i;
        const char *separator = words[i + 1] ? ", " : " or ";
        oa__buffer_format(&expected, "%s%s", i > 0 ? separator : "", words[i]);
    }
    oa__variable_ignore(&variable, oa__buffer_text(&expected));
    return fallback;
}

void oa__variable_count(oa__variable variable, uint64_t least, uint64_t *setting) {
    int64_t count = 0;
    if (!variable.text)
        return;
    if (oa__text_parse_int(variable.text, variable.length, &count) && count >= (int64_t)least)
        *setting = (uint64_t)count;
    else
        oa__variable_ignore(&variable, least > 0 ? "a whole number above 0" : "a whole number");
}

void oa__variable_timeout(oa__variable variable, uint64_t *setting_ms) {
    oa__variable_count(variable, 0, setting_ms);
    if (*setting_ms == 0)
        *setting_ms = OA_UNLIMITED;
}

static bool read_number(const oa__variable *variable, double least, double most,
                        const char *expected, double *out) {
    if (!variable->text)
        return false;
    if (oa__text_parse_float(variable->text, variable->length, out) && *out >= least &&
        *out <= most)
        return true;
    oa__variable_ignore(variable, expected);
    return false;
}

void oa__variable_seconds(oa__variable variable, uint64_t *setting_ms) {
    double seconds = 0;
    if (read_number(&variable, 0.001, 1e9, "a number of seconds above 0", &seconds))
        *setting_ms = (uint64_t)(seconds * 1000);
}

void oa__variable_ratio(oa__variable variable, double *setting) {
    double ratio = 0;
    if (read_number(&variable, 0, 1, "a number from 0 to 1", &ratio))
        *setting = ratio;
}

/* False at a percent sign that two hex digits do not follow. */
static bool decode(oa__buffer *out, const char *text, size_t length) {
    trim(&text, &length);
    for (size_t i = 0; i < length; i++) {
        char byte = text[i];
        if (byte == '%') {
            if (length - i < 3 || !isxdigit((unsigned char)text[i + 1]) ||
                !isxdigit((unsigned char)text[i + 2]))
                return false;
            byte = (char)strtol((char[]){text[i + 1], text[i + 2], '\0'}, NULL, 16);
            i += 2;
        }
        oa__buffer_append_byte(out, byte);
    }
    return true;
}

static oa_status add_pair(oa_value **pairs, const char *text, size_t length, oa_error **err) {
    const char *equals = memchr(text, '=', length);
    OA__BUFFER(key);
    OA__BUFFER(value);
    if (!equals || !decode(&key, text, (size_t)(equals - text)) ||
        !decode(&value, equals + 1, (size_t)(text + length - equals - 1)))
        return OA_ERR_INVALID;
    OA_TRY(oa__buffer_check(&key, err));
    if (key.length == 0)
        return OA_ERR_INVALID;
    OA_AUTO(oa_value) string = NULL;
    OA_TRY(oa__buffer_to_value(&value, &string, err));
    return oa_value_set(pairs, key.bytes, string, err);
}

oa_status oa__variable_pairs(oa__variable variable, oa_value **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa_value) pairs = NULL;
    for (const char *rest = variable.text; rest && *(rest += strspn(rest, "," SPACES));) {
        size_t length = strcspn(rest, ",");
        oa_status status = add_pair(&pairs, rest, length, err);
        if (status == OA_ERR_INVALID) {
            oa__variable_ignore(&variable,
                                "key=value,key=value, with any other , or % percent-encoded");
            return OA_OK;
        }
        OA_TRY(status);
        rest += length;
    }
    *out = OA_MOVE(pairs);
    return OA_OK;
}
