/* A command's operands and options, which may come in any order, and its help. */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "command.h"

struct cli_arguments {
    const cli_command *command;
    char **words; /* after the command's name; ends with NULL */
    bool wants_help;
};

/* Checks the words against the command. The accessors below then cannot fail. */
OA_CHECKED oa_status cli_arguments_check(cli_arguments *arguments, oa_error **err);
/* Whether one letter too many, too few or wrong, or two that are swapped, make `typed` of `name`.
 */
bool cli_is_typo(const char *typed, size_t length, const char *name);
void cli_print_help(const cli_command *command, FILE *stream);

/* NULL past the last. */
const char *cli_operand(const cli_arguments *arguments, size_t index);
/* The option's value, "" if it takes none, or NULL if it was not given. */
const char *cli_value(const cli_arguments *arguments, const char *option);
/* The same for each time that it was given. */
const char *cli_value_at(const cli_arguments *arguments, const char *option, size_t index);

/* A whole number from 1. If the option was not given, `*out` stays as it was. */
OA_CHECKED oa_status cli_read_count(const cli_arguments *arguments, const char *option,
                                    uint64_t *out, oa_error **err);

#endif
