/* What a pipeline is put together from: its own file, those that it includes or names, and the
 * caller's overrides. The rest of the loader sees one tree, whose items know their files. */
#ifndef OA_PIPELINE_FILES_FILES_H
#define OA_PIPELINE_FILES_FILES_H

#include "pipeline/loader.h"

/* Of the YAML and JSON files that one pipeline includes or names. */
#define OA__PIPELINE_MAX_FILES 1000
#define OA__PIPELINE_MAX_BYTES ((size_t)32 << 20)
#define OA__PIPELINE_MAX_INCLUDE_DEPTH 32
#define OA__OVERRIDE_MAX_PATH_BYTES 1000

/* One YAML or JSON text. It lasts until the load ends. */
typedef struct oa__document {
    oa__yaml_source source; /* which points at the next three */
    char *name, *directory;
    oa__buffer text;
    char *path; /* from the pipeline's folder, with no links; NULL unless it is included or named */
    oa__yaml *yaml;
    bool is_being_included;
    oa__item *with_includes; /* its root, once it has been included */
    struct oa__document *older;
} oa__document;

/* documents.c */

/* Sets the loader's `directory` and its `root`, with includes and overrides applied. */
OA_CHECKED oa_status oa__read_pipeline_file(oa__loader *loader, oa_error **err);
/* Adds an empty document, which takes `name`. */
OA_CHECKED oa_status oa__add_document(oa__loader *loader, char *name, oa__document **out,
                                      oa_error **err);
OA_CHECKED oa_status oa__parse_document(oa__document *document, oa_error **err);
/* The YAML or JSON file that an item names. Each is read once. */
OA_CHECKED oa_status oa__open_document(oa__loader *loader, oa__item *name, oa__document **out,
                                       oa_error **err);
void oa__close_documents(oa__loader *loader);
/* The path of the file that an item names, from the pipeline's folder and with no links. */
OA_CHECKED oa_status oa__find_named_file(const oa__loader *loader, oa__item *name, oa_value **out,
                                         oa_error **err);
/* Such a path as messages give it: beside the pipeline's, as the caller spelled that. NULL if
 * memory ran out. */
char *oa__path_for_messages(const oa__loader *loader, const char *path);
/* The PATH of `{file: PATH}`, or NULL for any other item. */
oa__item *oa__file_reference(oa__item *item);
/* Checks the JSON Schema that an item is, or names. If it names one, that replaces `*value`. */
OA_CHECKED oa_status oa__load_schema(oa__loader *loader, oa__item *item, oa_value **value,
                                     oa_error **err);

/* include.c */

/* Adds to the loader's `root` what the files of its `include` define. */
OA_CHECKED oa_status oa__apply_includes(oa__loader *loader, oa_error **err);

/* override.c */

/* Applies the overrides of `include`, or else all the others. */
OA_CHECKED oa_status oa__apply_overrides(oa__loader *loader, bool of_include, oa_error **err);

#endif
