/* Reads the pipeline's file, and the YAML and JSON files that it names. pipeline.c calls it, and so
 * do the loaders of keys that may name a file. Those files must lie below the pipeline's folder. */
#include "pipeline/files/files.h"

#include "base/error.h"
#include "base/text_file.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

oa_status oa__add_document(oa__loader *loader, char *name, oa__document **out, oa_error **err) {
    OA__AUTO(char) taken = name;
    OA_TRY(oa__made(taken, err));
    oa__document *document = OA__NEW(oa__document);
    OA_TRY(oa__made(document, err));
    document->source = (oa__yaml_source){.name = taken, .directory = loader->directory};
    document->name = OA_MOVE(taken);
    document->older = loader->documents;
    *out = loader->documents = document;
    return OA_OK;
}

void oa__close_documents(oa__loader *loader) {
    while (loader->documents) {
        oa__document *document = loader->documents;
        loader->documents = document->older;
        oa__yaml_free(document->yaml);
        oa__buffer_free(&document->text);
        oa__free(document->name);
        oa__free(document->directory);
        oa__free(document->path);
        oa__free(document);
    }
}

oa_status oa__parse_document(oa__document *document, oa_error **err) {
    oa_status status = oa__yaml_parse(oa__buffer_text(&document->text), document->text.length,
                                      &document->yaml, err);
    if (status != OA_OK)
        return oa__locate_error_at(&document->source, oa__place_in(oa_error_fields(*err)), status,
                                   err);
    oa__yaml_set_source(document->yaml, &document->source);
    return OA_OK;
}

static oa_status find_directory(oa__loader *loader, oa_error **err) {
    char absolute[PATH_MAX];
    OA__AUTO(char) copy = oa__strdup(loader->path);
    OA_TRY(oa__made(copy, err));
    if (!realpath(dirname(copy), absolute))
        return oa_fail(err, OA_ERR_IO, "cannot find the folder of %s: %s", loader->path,
                       strerror(errno));
    loader->directory = oa__strdup(absolute);
    return oa__made(loader->directory, err);
}

oa_status oa__read_pipeline_file(oa__loader *loader, oa_error **err) {
    oa__document *document = NULL;
    OA_TRY(oa__add_document(loader, oa__strdup(loader->path), &document, err));
    OA_TRY(oa__buffer_read_file(&document->text, loader->path, OA__YAML_MAX_BYTES, err));
    OA_TRY(find_directory(loader, err));
    document->source.directory = loader->template_files.folder = loader->directory;
    document->source.text = oa__buffer_text(&document->text);
    OA_TRY(oa__parse_document(document, err));
    loader->tree = document->yaml;
    loader->root = oa__yaml_root(document->yaml);
    if (!oa__is(loader->root, OA_KIND_MAP))
        return oa__refuse(loader, loader->root, err,
                          "a pipeline file is a map with the keys state, entry and nodes");
    OA_TRY(oa__add_file_source(loader, NULL, loader->root->value, err));
    OA_TRY(oa__apply_overrides(loader, true, err));
    OA_TRY(oa__apply_includes(loader, err));
    return oa__apply_overrides(loader, false, err);
}

oa_status oa__find_named_file(const oa__loader *loader, oa__item *name, oa_value **out,
                              oa_error **err) {
    if (!oa_value_count(name->text))
        return oa__refuse(loader, name, err, "this must be the path of a file");
    oa_status status = oa__find_file_below(loader->directory, name->source->directory,
                                           oa__text_of(name), out, err);
    return oa__locate_error(loader, name, status, err);
}

char *oa__path_for_messages(const oa__loader *loader, const char *path) {
    const char *slash = strrchr(loader->path, '/');
    return oa__format("%.*s%s", slash ? (int)(slash + 1 - loader->path) : 0, loader->path, path);
}

/* The code unit of a `\uXXXX` at `text`, or 0. */
static unsigned long escaped_unit(const char *text) {
    char digits[5] = {0};
    if (strncmp(text, "\\u", 2) != 0 || strspn(text + 2, "0123456789abcdefABCDEF") < 4)
        return 0;
    return strtoul(memcpy(digits, text + 2, 4), NULL, 16);
}

/* JSON is read as YAML, which keeps its lines. YAML only lacks the escape of a surrogate pair, and
 * has one of eight digits in its place. */
static void join_surrogates(oa__buffer *json) {
    size_t length = 0;
    for (const char *at = json->bytes; at && at < json->bytes + json->length;) {
        unsigned long high = escaped_unit(at) - 0xD800;
        unsigned long low = high < 0x400 ? escaped_unit(at + 6) - 0xDC00 : ULONG_MAX;
        if (low < 0x400) {
            length += (size_t)snprintf(json->bytes + length, sizeof "\\U00000000", "\\U%08X",
                                       (uint32_t)(0x10000 + (high << 10) + low));
            at += strlen("\\uD800\\uDC00");
            continue;
        }
        if (*at == '\\' && at[1])
            json->bytes[length++] = *at++;
        json->bytes[length++] = *at++;
    }
    oa__buffer_truncate(json, length);
}

static oa_status read_document(oa__loader *loader, const char *path, oa__document *document,
                               oa_error **err) {
    document->path = oa__strdup(path);
    document->directory = oa__format("%s/%s", loader->directory, path);
    if (!document->path || !document->directory)
        return oa__nomem(err);
    OA_TRY(oa__buffer_read_file(&document->text, document->directory, OA__YAML_MAX_BYTES, err));
    if (strrchr(path, '.') && !strcmp(strrchr(path, '.'), ".json"))
        join_surrogates(&document->text);
    *strrchr(document->directory, '/') = '\0';
    document->source.directory = document->directory;
    document->source.text = oa__buffer_text(&document->text);
    size_t count = 0;
    size_t bytes = 0;
    for (const oa__document *at = loader->documents; at; at = at->older) {
        count += at->path != NULL;
        bytes += at->text.length;
    }
    if (count <= OA__PIPELINE_MAX_FILES && bytes <= OA__PIPELINE_MAX_BYTES)
        return OA_OK;
    return oa_fail(err, OA_ERR_LIMIT, "the pipeline takes in over %d files or %zu bytes",
                   OA__PIPELINE_MAX_FILES, OA__PIPELINE_MAX_BYTES);
}

oa_status oa__open_document(oa__loader *loader, oa__item *name, oa__document **out,
                            oa_error **err) {
    OA_AUTO(oa_value) found = NULL;
    OA_TRY(oa__find_named_file(loader, name, &found, err));
    const char *path = oa_value_string(found);
    for (*out = loader->documents; *out; *out = (*out)->older)
        if (oa__value_is(found, (*out)->path))
            return OA_OK;
    OA_TRY(oa__add_document(loader, oa__path_for_messages(loader, path), out, err));
    OA_TRY(oa__locate_error(loader, name, read_document(loader, path, *out, err), err));
    OA_TRY(oa__parse_document(*out, err));
    return oa__add_file_source(loader, path, oa__yaml_root((*out)->yaml)->value, err);
}

oa__item *oa__file_reference(oa__item *item) {
    return oa__count_of(item) == 1 ? oa__yaml_get(item, "file") : NULL;
}

oa_status oa__load_schema(oa__loader *loader, oa__item *item, oa_value **value, oa_error **err) {
    oa__item *name = item->text ? item : oa__file_reference(item);
    if (!name)
        return oa__check_schema(loader, item, err);
    oa__document *document = NULL;
    OA_TRY(oa__open_document(loader, name, &document, err));
    oa__item *schema = oa__yaml_root(document->yaml);
    if (!oa__is(schema, OA_KIND_MAP))
        return oa__refuse(loader, schema, err, "a schema must be a map, with \"type: object\"");
    oa__value_assign(value, schema->value);
    return oa__check_schema(loader, schema, err);
}
