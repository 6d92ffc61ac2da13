/* Prints text with its control characters escaped, and prints errors and the library's warnings.
 * All of `oa` calls it, from any thread. It assumes that any text may be hostile. */
#include "terminal/terminal.h"

#include "options/arguments.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>

enum {
    MAX_LINE_BYTES = 4096,
    MAX_MESSAGE_LINES = 20
};

/* The bytes of a control character at the start of the text, or 0. Beside C0 and DEL, those are C1
 * and the marks that reorder a line (U+202A to U+202E, U+2066 to U+2069). */
static size_t control_length(const unsigned char *text) {
    if (text[0] < 0x20 || text[0] == 0x7F)
        return 1;
    if (text[0] == 0xC2 && text[1] >= 0x80 && text[1] <= 0x9F)
        return 2;
    bool reorders = text[0] == 0xE2 && ((text[1] == 0x80 && text[2] >= 0xAA && text[2] <= 0xAE) ||
                                        (text[1] == 0x81 && text[2] >= 0xA6 && text[2] <= 0xA9));
    return reorders ? 3 : 0;
}

size_t cli_put_safe_bytes(const char *text, size_t length, FILE *stream) {
    size_t characters = 0;
    const unsigned char *end = (const unsigned char *)text + length;
    for (const unsigned char *at = (const unsigned char *)text; at < end;) {
        size_t control = control_length(at);
        if (control == 0) {
            characters += (*at & 0xC0) != 0x80;
            fputc(*at++, stream);
        }
        for (; control > 0; control--, characters += strlen("\\x00"))
            fprintf(stream, "\\x%02x", *at++);
    }
    return characters;
}

size_t cli_put_safe(const char *text, FILE *stream) {
    return text ? cli_put_safe_bytes(text, strlen(text), stream) : 0;
}

size_t cli_safe_width(const char *text) {
    size_t characters = 0;
    for (const unsigned char *at = (const unsigned char *)text; at && *at;) {
        size_t control = control_length(at);
        characters += control ? control * strlen("\\x00") : (*at & 0xC0) != 0x80;
        at += control ? control : 1;
    }
    return characters;
}

oa_status cli_print_json(const oa_value *value, oa_error **err) {
    OA_AUTO(oa_value) json = NULL;
    OA_TRY(oa_value_to_json(value, 0, &json, err));
    for (const unsigned char *at = (const unsigned char *)oa_value_string(json); *at;) {
        size_t plain = 0;
        while (control_length(at + plain) == 0)
            plain++;
        at += fwrite(at, 1, plain, stdout) == plain ? plain : strlen((const char *)at);
        size_t length = *at ? control_length(at) : 0;
        unsigned code = length == 3   ? 0x2000U | (at[1] & 0x3FU) << 6 | (at[2] & 0x3FU)
                        : length == 2 ? at[1]
                                      : at[0];
        if (length > 0)
            printf("\\u%04x", code);
        at += length;
    }
    putchar('\n');
    return OA_OK;
}

void cli_put_padded(const char *text, size_t width, FILE *stream) {
    for (size_t written = cli_put_safe(text, stream); written < width; written++)
        fputc(' ', stream);
}

void cli_put_quoted(const char *word, FILE *stream) {
    static const char plain[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-./:=@%+,";
    if (*word && !word[strspn(word, plain)]) {
        fputs(word, stream);
        return;
    }
    fputc('\'', stream);
    for (;; word++) {
        char part[MAX_LINE_BYTES];
        size_t length = strcspn(word, "'");
        (void)snprintf(part, sizeof part, "%.*s", (int)length, word);
        cli_put_safe(part, stream);
        word += length;
        if (!*word)
            break;
        fputs("'\\''", stream);
    }
    fputc('\'', stream);
}

const char *cli_without_secrets(const char *location) {
    return strchr(location, ':') && strpbrk(location, "@?") ? "URL" : location;
}

/* A header, a variable, a command or a URL may hold a credential, so its value is left out. */
void cli_put_overrides(const cli_arguments *arguments, FILE *stream) {
    for (size_t i = 0; cli_value_at(arguments, "override", i); i++) {
        const char *given = cli_value_at(arguments, "override", i);
        char shortened[MAX_LINE_BYTES];
        (void)snprintf(shortened, sizeof shortened, "%.*s=...", (int)strcspn(given, "="), given);
        bool is_secret = strstr(given, "headers") || strstr(given, "env.") ||
                         strstr(given, "env=") || strstr(given, "env:") ||
                         strstr(given, "command") ||
                         (strstr(given, "url") && cli_without_secrets(given) != given);
        fputs(" --override ", stream);
        cli_put_quoted(is_secret ? shortened : given, stream);
    }
}

void cli_say(const char *format, ...) {
    char line[MAX_LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    flockfile(stderr);
    cli_put_safe(line, stderr);
    fputc('\n', stderr);
    funlockfile(stderr);
}

static void say_message(const char *text) {
    for (size_t lines = 0; text && *text; lines++) {
        if (lines == MAX_MESSAGE_LINES) {
            cli_say("  | ...");
            return;
        }
        size_t length = strcspn(text, "\r\n");
        cli_say("  | %.*s", (int)length, text);
        text += length + strspn(text + length, "\r\n");
    }
}

void cli_report(const oa_error *error) {
    /* An editor can jump to a line that begins with a file's name. */
    const char *prefix = oa_value_get(oa_error_fields(error), "file") ? "" : "oa: ";
    const char *category = oa_error_derived_category(error);
    if (category)
        cli_say("%s%s (%s)", prefix, oa_error_summary(error), category);
    else
        cli_say("%s%s", prefix, oa_error_summary(error));
    say_message(oa_value_string(oa_error_message(error)));
}

static void warn(oa_log_level level, const char *text, void *data) {
    (void)data;
    if (level >= OA_LOG_WARNING)
        cli_say("oa: warning: %s", text);
}

void cli_show_warnings(void) {
    oa_set_log_handler(warn, NULL);
}

void cli_warn_if_scripted(const oa_value *usage) {
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    if (oa_value_bool(oa_value_get(usage, "scripted")) && !atomic_flag_test_and_set(&has_warned))
        cli_say("oa: note: results marked \"scripted\" come from canned replies, not from a model");
}
