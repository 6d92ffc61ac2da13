/* Reads what `oa eval` and `oa diff` are told of evaluations, and writes their report files. It
 * assumes that the arguments have been checked against the command's table. */
#include "options/evaluations.h"

#include "options/inputs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

oa_status cli_load_evaluation(oa_store *store, const char *name, oa_value **out, oa_error **err) {
    oa_status status = store ? oa_eval_load(store, name, out, err) : OA_ERR_NOT_FOUND;
    if (status != OA_ERR_NOT_FOUND)
        return status;
    oa_error_free(OA_MOVE(*err));
    if (access(name, F_OK) == 0)
        return cli_read_json_file(name, out, err);
    return oa_fail(err, status, "\"%.200s\" is neither a file nor one of `oa evals`", name);
}

/* The length of the first value. A comma inside brackets or a quoted value belongs to it. */
static size_t value_length(const char *values) {
    size_t depth = 0;
    size_t length = 0;
    for (; values[length] && (depth > 0 || values[length] != ','); length++) {
        char character = values[length];
        bool opens_quote = (character == '"' || character == '\'') && (depth > 0 || length == 0);
        const char *closing = opens_quote ? strchr(values + length + 1, character) : NULL;
        if (closing)
            length = (size_t)(closing - values);
        depth += character == '[' || character == '{';
        depth -= depth > 0 && (character == ']' || character == '}');
    }
    return length;
}

/* Adds to `out` a copy of the variant for each value in KEY.PATH=A,B. */
static oa_status vary(const oa_value *variant, const char *option, oa_value **out, oa_error **err) {
    int key_length = (int)strcspn(option, "=");
    for (const char *at = option + key_length; *at;) {
        int length = (int)value_length(++at);
        if (length == 0)
            return oa_fail(err, OA_ERR_INVALID, "--vary %.*s has an empty value", key_length,
                           option);
        char *override = NULL;
        if (asprintf(&override, "%.*s=%.*s", key_length, option, length, at) < 0)
            return cli_made(NULL, err);
        oa_value *text = oa_value_new_string(override);
        free(override);
        OA_AUTO(oa_value) longer = oa_value_ref(variant);
        OA_TRY(oa_value_append_take(&longer, &text, err));
        OA_TRY(oa_value_append(out, longer, err));
        at += length;
    }
    return OA_OK;
}

oa_status cli_read_variants(const cli_arguments *arguments, oa_value **out, oa_error **err) {
    OA_TRY(cli_made(*out = oa_value_pack("[[]]"), err));
    for (size_t i = 0; cli_value_at(arguments, "vary", i); i++) {
        const char *option = cli_value_at(arguments, "vary", i);
        if (*option == '=' || !strchr(option, '='))
            return oa_fail(err, OA_ERR_INVALID,
                           "--vary takes a key and its values, such as models.main.model=A,B");
        OA_AUTO(oa_value) earlier = OA_MOVE(*out);
        for (size_t j = 0; j < oa_value_count(earlier); j++)
            OA_TRY(vary(oa_value_at(earlier, j), option, out, err));
        if (oa_value_count(*out) > CLI_MAX_VARIANTS)
            return oa_fail(err, OA_ERR_LIMIT, "--vary makes more than %d variants",
                           CLI_MAX_VARIANTS);
    }
    return OA_OK;
}

oa_status cli_read_minimums(const cli_arguments *arguments, oa_value **out, oa_error **err) {
    OA_TRY(cli_read_pairs(arguments, "min", out, err));
    for (size_t i = 0; i < oa_value_count(*out); i++) {
        const char *text = oa_value_string(oa_value_at(*out, i));
        char *end = NULL;
        double score = strtod(text, &end);
        /* The library refuses what is no number. */
        OA_AUTO(oa_value) number = *text && !*end ? oa_value_new_float(score) : oa_value_new_null();
        OA_TRY(oa_value_set_at(out, i, number, err));
    }
    return OA_OK;
}

oa_status cli_check_report_path(const cli_arguments *arguments, const char *option,
                                oa_error **err) {
    struct stat report;
    struct stat input;
    if (!cli_value(arguments, option) || stat(cli_value(arguments, option), &report) != 0)
        return OA_OK;
    for (size_t i = 0; cli_operand(arguments, i); i++)
        if (stat(cli_operand(arguments, i), &input) == 0 && input.st_dev == report.st_dev &&
            input.st_ino == report.st_ino)
            return oa_fail(err, OA_ERR_INVALID, "--%s would replace %s: choose another name",
                           option, cli_operand(arguments, i));
    return OA_OK;
}

oa_status cli_write_report(const cli_arguments *arguments, const char *option, const oa_value *text,
                           oa_error **err) {
    const char *path = cli_value(arguments, option);
    FILE *file = fopen(path, "we");
    bool is_written = file && fputs(oa_value_string(text), file) >= 0;
    if (file && fclose(file) == 0 && is_written)
        return OA_OK;
    return oa_fail(err, OA_ERR_IO, "--%s: cannot write %s: %s", option, path, strerror(errno));
}
