/* Checks a command's words against its table of options, finds operands and values in them, and
 * prints its help. main.c checks the words first, so the commands can assume that they are well
 * formed. */
#include "options/arguments.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    HELP_COLUMN = 30
};

/* A walk over the words, one operand or option at a time. */
typedef struct walk {
    char **next;
    bool past_options;
    const char *word;
    const cli_option *option; /* NULL for an operand or an unknown option */
    const char *value;        /* NULL if it is missing */
    bool is_operand;
} walk;

static const cli_option *find_option(const cli_command *command, const char *word) {
    size_t length = strcspn(word, "=");
    for (const cli_option *option = command->options; option && option->name; option++)
        if (word[1] == '-' && strlen(option->name) + 2 == length &&
            !strncmp(word + 2, option->name, length - 2))
            return option;
    return NULL;
}

static bool advance(const cli_command *command, walk *at) {
    if (*at->next && !at->past_options && !strcmp(*at->next, "--")) {
        at->past_options = true;
        at->next++;
    }
    if (!*at->next)
        return false;
    at->word = *at->next++;
    at->is_operand = at->past_options || at->word[0] != '-' || !at->word[1];
    at->option = at->is_operand ? NULL : find_option(command, at->word);
    const char *equals = strchr(at->word, '=');
    at->value = equals ? equals + 1 : NULL;
    if (at->option && at->option->value && !equals && *at->next && strncmp(*at->next, "--", 2) != 0)
        at->value = *at->next++;
    return true;
}

const char *cli_operand(const cli_arguments *arguments, size_t index) {
    for (walk at = {arguments->words}; advance(arguments->command, &at);)
        if (at.is_operand && index-- == 0)
            return at.word;
    return NULL;
}

const char *cli_value_at(const cli_arguments *arguments, const char *option, size_t index) {
    for (walk at = {arguments->words}; advance(arguments->command, &at);)
        if (at.option && !strcmp(at.option->name, option) && index-- == 0)
            return at.value ? at.value : "";
    return NULL;
}

const char *cli_value(const cli_arguments *arguments, const char *option) {
    return cli_value_at(arguments, option, 0);
}

bool cli_is_typo(const char *typed, size_t length, const char *name) {
    size_t rest = strlen(name);
    for (; length && rest && *typed == *name; typed++, name++)
        length--, rest--;
    while (length && rest && typed[length - 1] == name[rest - 1])
        length--, rest--;
    return (length <= 1 && rest <= 1) ||
           (length == 2 && rest == 2 && typed[0] == name[1] && typed[1] == name[0]);
}

static oa_status refuse_unknown(const cli_command *command, const char *word, oa_error **err) {
    size_t length = strcspn(word, "=");
    size_t dashes = strspn(word, "-");
    for (const cli_option *option = command->options; option && option->name; option++)
        if (cli_is_typo(word + dashes, length - dashes, option->name))
            return oa_fail(err, OA_ERR_INVALID, "there is no option %.*s (did you mean --%s?)",
                           (int)length, word, option->name);
    return oa_fail(err, OA_ERR_INVALID, "there is no option %.*s", (int)length, word);
}

static oa_status check_option(const cli_command *command, const walk *at, oa_error **err) {
    const cli_option *option = at->option;
    if (!option)
        return refuse_unknown(command, at->word, err);
    if (option->value && (!at->value || !*at->value))
        return oa_fail(err, OA_ERR_INVALID, "--%s needs %s", option->name, option->value);
    if (!option->value && at->value)
        return oa_fail(err, OA_ERR_INVALID, "--%s takes no value", option->name);
    return OA_OK;
}

static oa_status check_counts(const cli_arguments *arguments, oa_error **err) {
    for (const cli_option *option = arguments->command->options; option && option->name; option++) {
        if ((option->flags & CLI_REQUIRED) && !cli_value(arguments, option->name))
            return oa_fail(err, OA_ERR_INVALID, "--%s %s is missing", option->name, option->value);
        if (!(option->flags & CLI_REPEATED) && cli_value_at(arguments, option->name, 1))
            return oa_fail(err, OA_ERR_INVALID, "--%s is given twice", option->name);
    }
    return OA_OK;
}

static oa_status check_operands(const cli_arguments *arguments, oa_error **err) {
    size_t count = 0;
    for (const char *name = arguments->command->operands; *name; count++) {
        size_t length = strcspn(name, " ");
        if (*name != '[' && !cli_operand(arguments, count))
            return oa_fail(err, OA_ERR_INVALID, "%.*s is missing", (int)length, name);
        name += length + (name[length] == ' ');
    }
    if (cli_operand(arguments, count) && !strstr(arguments->command->operands, "..."))
        return oa_fail(err, OA_ERR_INVALID, "\"%.80s\" is one argument too many",
                       cli_operand(arguments, count));
    return OA_OK;
}

oa_status cli_arguments_check(cli_arguments *arguments, oa_error **err) {
    for (walk at = {arguments->words}; advance(arguments->command, &at);) {
        if (at.is_operand)
            continue;
        arguments->wants_help = !strcmp(at.word, "--help") || !strcmp(at.word, "-h");
        if (arguments->wants_help)
            return OA_OK;
        OA_TRY(check_option(arguments->command, &at, err));
    }
    OA_TRY(check_operands(arguments, err));
    return check_counts(arguments, err);
}

void cli_print_help(const cli_command *command, FILE *stream) {
    fprintf(stream, "%s\n\nUsage: oa %s%s%s%s\n", command->summary, command->name,
            *command->operands ? " " : "", command->operands,
            command->options ? " [OPTIONS]\n\nOptions:" : "");
    for (const cli_option *option = command->options; option && option->name; option++) {
        int width = fprintf(stream, "  --%s %s", option->name, option->value ? option->value : "");
        fprintf(stream, "%*s%s%s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "",
                option->help, option->flags & CLI_REQUIRED ? " (required)" : "",
                option->flags & CLI_REPEATED ? " (repeatable)" : "");
    }
    fprintf(stream, "\nExample:\n  %s\n", command->example);
}

oa_status cli_read_count(const cli_arguments *arguments, const char *option, uint64_t *out,
                         oa_error **err) {
    const char *text = cli_value(arguments, option);
    if (!text)
        return OA_OK;
    errno = 0;
    uint64_t count = strtoull(text, NULL, 10);
    if (text[strspn(text, "0123456789")] || errno || count == 0)
        return oa_fail(err, OA_ERR_INVALID, "--%s must be a whole number from 1, in digits",
                       option);
    *out = count;
    return OA_OK;
}
