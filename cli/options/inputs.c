/* Reads the options whose values are JSON or KEY=TEXT, such as --input and --meta. The commands
 * call it, after main.c has checked the arguments. */
#include "options/inputs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_READ_BYTES = 65536
};

static void free_bytes(char **bytes) {
    free(*bytes);
}

typedef oa_status (*parse_fn)(const char *text, size_t length, oa_value **out, oa_error **err);

static oa_status parse_stream(FILE *stream, parse_fn parse, oa_value **out, oa_error **err) {
    __attribute__((cleanup(free_bytes))) char *bytes = NULL;
    size_t length = 0;
    for (size_t capacity = FIRST_READ_BYTES; !feof(stream); capacity *= 2) {
        if (capacity > CLI_MAX_JSON_BYTES)
            capacity = CLI_MAX_JSON_BYTES + 1;
        char *larger = realloc(bytes, capacity);
        if (!larger)
            return cli_made(NULL, err);
        bytes = larger;
        length += fread(bytes + length, 1, capacity - length, stream);
        if (ferror(stream))
            return oa_fail(err, OA_ERR_IO, "%s", strerror(errno));
        if (length > CLI_MAX_JSON_BYTES)
            return oa_fail(err, OA_ERR_LIMIT, "it is larger than %zu MiB",
                           CLI_MAX_JSON_BYTES >> 20);
    }
    return parse(bytes ? bytes : "", length, out, err);
}

static oa_status parse_file(const char *path, parse_fn parse, oa_value **out, oa_error **err) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return oa_fail(err, OA_ERR_IO, "cannot read %s: %s", path, strerror(errno));
    oa_status status = parse_stream(file, parse, out, err);
    fclose(file);
    return status == OA_OK ? OA_OK : oa_error_wrap(err, status, "%s", path);
}

oa_status cli_read_json_file(const char *path, oa_value **out, oa_error **err) {
    return parse_file(path, oa_value_parse_json, out, err);
}

oa_status cli_read_yaml_file(const char *path, oa_value **out, oa_error **err) {
    return parse_file(path, oa_value_parse_yaml, out, err);
}

static oa_status parse_object(const char *text, oa_value **out, oa_error **err) {
    if (!strcmp(text, "-"))
        OA_TRY(parse_stream(stdin, oa_value_parse_json, out, err));
    else if (*text == '@')
        OA_TRY(cli_read_json_file(text + 1, out, err));
    else if (strchr(text, '{'))
        OA_TRY(oa_value_parse_json(text, OA_TERMINATED, out, err));
    if (oa_value_kind(*out) == OA_KIND_MAP)
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID, "expected a JSON object such as '{\"key\": \"value\"}'%s",
                   *out ? "" : ", @PATH for a file, or - for standard input");
}

oa_status cli_read_object(const cli_arguments *arguments, const char *option, oa_value **out,
                          oa_error **err) {
    *out = NULL;
    const char *text = cli_value(arguments, option);
    OA_AUTO(oa_value) object = NULL;
    oa_status status = text ? parse_object(text, &object, err) : OA_OK;
    if (status != OA_OK)
        return oa_error_wrap(err, status, "--%s", option);
    *out = OA_MOVE(object);
    return OA_OK;
}

oa_status cli_read_pairs(const cli_arguments *arguments, const char *option, oa_value **map,
                         oa_error **err) {
    for (size_t i = 0; cli_value_at(arguments, option, i); i++) {
        const char *pair = cli_value_at(arguments, option, i);
        size_t length = strcspn(pair, "=");
        if (length == 0 || !pair[length])
            return oa_fail(err, OA_ERR_INVALID, "--%s needs KEY=TEXT, not \"%.80s\"", option, pair);
        OA_AUTO(oa_value) key = oa_value_new_text(pair, length);
        OA_AUTO(oa_value) text = oa_value_new_string(pair + length + 1);
        OA_TRY(cli_made(key, err));
        OA_TRY(cli_made(text, err));
        /* Making a value repairs what is not UTF-8, and two tenants must not become one. */
        if (strncmp(oa_value_string(key), pair, length) != 0 ||
            strcmp(oa_value_string(text), pair + length + 1) != 0)
            return oa_fail(err, OA_ERR_INVALID, "--%s: \"%.80s\" is not UTF-8", option, pair);
        if (oa_value_find(*map, key))
            return oa_fail(err, OA_ERR_INVALID, "--%s: the key \"%.80s\" is given twice", option,
                           oa_value_string(key));
        OA_TRY(oa_value_put(map, key, text, err));
    }
    return OA_OK;
}

oa_status cli_read_metadata(const cli_arguments *arguments, oa_value **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa_value) metadata = NULL;
    OA_TRY(cli_read_object(arguments, "meta-json", &metadata, err));
    OA_TRY(cli_read_pairs(arguments, "meta", &metadata, err));
    if (metadata)
        OA_TRY(oa_metadata_check(metadata, err));
    *out = OA_MOVE(metadata);
    return OA_OK;
}

oa_status cli_read_overrides(const cli_arguments *arguments, oa_value **out, oa_error **err) {
    for (size_t i = 0; cli_value_at(arguments, "override", i); i++)
        OA_TRY(oa_value_append_take(
            out, OA_TEMP(oa_value_new_string(cli_value_at(arguments, "override", i))), err));
    return OA_OK;
}

oa_status cli_read_concurrency(const cli_arguments *arguments, uint64_t *out, oa_error **err) {
    OA_TRY(cli_read_count(arguments, "concurrency", out, err));
    if (*out > OA_BATCH_MAX_CONCURRENCY)
        return oa_fail(err, OA_ERR_LIMIT, "--concurrency can be at most %d",
                       OA_BATCH_MAX_CONCURRENCY);
    return OA_OK;
}
