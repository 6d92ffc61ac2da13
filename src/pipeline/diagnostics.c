/* Makes the errors that say where a file is wrong, by line and column, and suggests the name that
 * its author may have meant. The loader's files call it, while the YAML document is still open. */
#include "base/log.h"
#include "llm/schemas.h"
#include "pipeline/checks/checks.h"
#include "pipeline/files/files.h"
#include "schema/schema.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_PROBLEM_BYTES = 512,
    MAX_KEY_BYTES = 64
};

oa__yaml_place oa__place_in(const oa_value *where) {
    return (oa__yaml_place){(uint32_t)oa_value_int(oa_value_get(where, "line")),
                            (uint32_t)oa_value_int(oa_value_get(where, "column"))};
}

char *oa__describe_place(const oa__yaml_source *source, oa__yaml_place place) {
    return source->text ? oa__format("%s:%u:%u", source->name, place.line, place.column)
                        : oa__strdup(source->name);
}

oa_status oa__locate_error_at(const oa__yaml_source *source, oa__yaml_place place, oa_status status,
                              oa_error **err) {
    if (status == OA_OK || status == OA_ERR_NOMEM)
        return status;
    /* The summaries of the YAML and template parsers begin with a place of their own. */
    const char *problem = oa_value_string(oa_value_get(oa_error_fields(*err), "problem"));
    OA__AUTO(char) where = oa__describe_place(source, place);
    OA_TRY(oa__made(where, err));
    OA_AUTO(oa_value) fields = oa_value_pack("{s:s, s:i, s:i}", "file", source->name, "line",
                                             (int)place.line, "column", (int)place.column);
    OA_TRY(oa__made(fields, err));
    OA_AUTO(oa_error) cause = OA_MOVE(*err);
    oa_error_options options = {.category = oa_error_category(cause),
                                .fields = source->text ? fields : NULL};
    return oa_fail_with(err, status, &options, "%s: %s", where,
                        problem ? problem : oa_error_summary(cause));
}

oa_status oa__locate_error(const oa__loader *loader, oa__item *item, oa_status status,
                           oa_error **err) {
    (void)loader; /* an item knows its file */
    return status == OA_OK ? OA_OK : oa__locate_error_at(item->source, item->place, status, err);
}

oa_status oa__locate_error_in(const oa__loader *loader, oa__item *item, const oa_value *where,
                              oa_status status, oa_error **err) {
    const char *file = oa_value_string(oa_value_get(where, "file"));
    if (file) {
        OA__AUTO(char) name = oa__path_for_messages(loader, file);
        OA_TRY(oa__made(name, err));
        return oa__locate_error_at(&(oa__yaml_source){.name = name, .text = ""},
                                   oa__place_in(where), status, err);
    }
    if (!item->source->text)
        return oa__locate_error(loader, item, status, err);
    size_t offset = (size_t)oa_value_int(oa_value_get(where, "offset"));
    return oa__locate_error_at(item->source, oa__yaml_locate(item->source->text, item, offset),
                               status, err);
}

oa_status oa__note_missing(oa__loader *loader, oa__item *item, const char *problem,
                           oa_error **err) {
    OA__AUTO(char) where = oa__describe_place(item->source, item->place);
    OA__AUTO(char) line = where ? oa__format("%s: %s", where, problem) : NULL;
    OA_TRY(oa__made(line, err));
    /* A caller that does without functions is only looking at the file, and not running it. */
    if (loader->options.allow_missing_functions != OA_ON)
        oa__log(OA_LOG_WARNING, "%s", line);
    return oa_value_append_take(&loader->missing_files, OA_TEMP(oa_value_new_string(line)), err);
}

oa_status oa__refuse(const oa__loader *loader, oa__item *item, oa_error **err, const char *format,
                     ...) {
    char problem[MAX_PROBLEM_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    return oa__locate_error(loader, item, oa_fail(err, OA_ERR_INVALID, "%s", problem), err);
}

static size_t index_of(const oa_value *known, const oa_value *name) {
    if (oa_value_kind(known) == OA_KIND_MAP)
        return oa__value_index_of(known, oa_value_string(name), oa_value_count(name));
    for (size_t i = 0; i < oa_value_count(known); i++)
        if (oa_value_equal(oa_value_at(known, i), name))
            return i;
    return OA__NOT_FOUND;
}

oa_status oa__look_up(const oa__loader *loader, oa__item *item, const char *what,
                      const oa_value *known, size_t *index, oa_error **err) {
    if (!item->text)
        return oa__refuse(loader, item, err, "this must be the name of one %s", what);
    size_t found = index_of(known, item->text);
    if (found == OA__NOT_FOUND)
        return oa__locate_error(loader, item, oa__fail_unknown(what, oa__text_of(item), known, err),
                                err);
    if (index)
        *index = found;
    return OA_OK;
}

/* Follows a JSON Pointer as far as it plainly leads. */
static oa__item *follow(oa__item *item, const char *pointer) {
    while (pointer && *pointer == '/') {
        char name[MAX_KEY_BYTES];
        size_t length = strcspn(++pointer, "/");
        (void)snprintf(name, sizeof name, "%.*s", (int)length, pointer);
        oa__item *inner = oa__yaml_get(item, name);
        size_t index = strtoul(name, NULL, 10);
        if (oa__is(item, OA_KIND_LIST) && index < item->count)
            inner = item->entries[index].node;
        if (!inner)
            break;
        item = inner;
        pointer += length;
    }
    return item;
}

oa_status oa__check_schema(const oa__loader *loader, oa__item *schema, oa_error **err) {
    if (!schema)
        return OA_OK;
    OA_AUTO(oa__schema) compiled = NULL;
    oa_status status = oa__schema_compile(schema->value, &compiled, err);
    if (status != OA_OK) {
        const char *pointer = oa_value_string(oa_value_get(oa_error_fields(*err), "pointer"));
        return oa__locate_error(loader, follow(schema, pointer), status, err);
    }
    if (!oa__schema_is_of_object(schema->value))
        return oa__refuse(loader, follow(schema, "/type"), err,
                          "the schema must have \"type: object\" at its top");
    return oa__check_schema_spelling(loader, schema, err);
}
