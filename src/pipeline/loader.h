/* What the parts of the loader share while a file loads. Nothing here outlives the load, except
 * what is put in the arena. Throughout this folder, `err` is never NULL. */
#ifndef OA_PIPELINE_LOADER_H
#define OA_PIPELINE_LOADER_H

#include "base/buffer.h"
#include "base/format/yaml.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "base/value/value.h"
#include "pipeline/arena.h"
#include "template/template.h"
#include "tool/toolbox.h"

#include <openarmature/pipeline.h>

/* A name that is reserved never to resolve, for the addresses that a replay does not use. */
#define OA__NO_HOST "replay.invalid"
#include <openarmature/prompt.h>

/* A key or a value of the file. */
typedef const oa__yaml_node oa__item;

typedef struct oa__loader oa__loader;

/* One graph of the file: the outermost, or an entry of `graphs`. */
typedef struct oa__part {
    oa__loader *loader;
    oa__item *state;
    oa__item *nodes;
    oa__item *entry;
    const oa_value *team; /* as in agent/handoff.h, or NULL if no agent hands off */
    oa_value *guards;     /* the keys of a map: fields that a `suspend` waits for, at any depth */
    oa_builder *builder;  /* set once its loading has begun */
    oa_graph *graph;      /* set once that has ended */
} oa__part;

struct oa__loader {
    oa_pipeline_options options;
    const char *path;               /* as the caller spelled it */
    char *directory;                /* absolute */
    struct oa__document *documents; /* the newest of all that have been read */
    oa__yaml *tree;                 /* the file's own, which also owns what is merged into it */
    oa__item *root;
    oa__template_files template_files;
    oa__arena *arena;
    oa__arena *graph_tools;      /* or NULL. It ends with the loading. */
    struct oa__dry_run *dry_run; /* NULL unless the load is for one */
    bool opens_judges;

    oa__part main;
    oa__part *parts;          /* in the order of `graphs` */
    size_t depth;             /* how many parts are being loaded, one inside another */
    struct oa__model *models; /* in the order of `model_names` */
    oa_value *model_names;    /* the keys of a map, which lives in the arena */
    oa__tool_source *tools;   /* in the order of `tool_names` */
    oa_value *tool_names;     /* the keys of a map */
    const struct oa__index_list *indexes;
    oa_prompt_manager *prompts;
    const char *prompt_folder; /* that of the first backend that has one, or NULL */

    oa_value *models_in_use;
    oa_value *sources;       /* as oa_pipeline_describe() has them */
    oa_value *named_prompts; /* [{name, label?}] */
    oa_value *missing_functions;
    oa_value *added_metadata; /* the keys that nodes set, perhaps more than once */
    oa_value *missing_files;  /* a list of messages */
};

/* An item's text. NULL for a NULL item, a list or a map. */
static inline const char *oa__text_of(oa__item *item) {
    return item ? oa_value_string(item->text) : NULL;
}
static inline const oa_value *oa__value_of(oa__item *item) {
    return item ? item->value : NULL;
}
static inline size_t oa__count_of(oa__item *item) {
    return item ? item->count : 0;
}
static inline bool oa__is(oa__item *item, oa_kind kind) {
    return oa_value_kind(oa__value_of(item)) == kind;
}
/* A map's value for `key`. NULL if that is absent or left blank. */
static inline oa__item *oa__given(oa__item *map, const char *key) {
    oa__item *item = oa__yaml_get(map, key);
    return oa__is(item, OA_KIND_NULL) ? NULL : item;
}

/* pipeline.c */

/* Refuses an included file's root unless a pipeline file could have each of its keys. */
OA_CHECKED oa_status oa__check_top_keys(oa__loader *loader, oa__item *root, oa_error **err);

/* diagnostics.c */

/* The {line, column} of an error's fields, or of a template's variable. */
oa__yaml_place oa__place_in(const oa_value *where);
/* "FILE:LINE:COLUMN", or only the name of a source that has no lines. NULL if memory ran out. */
char *oa__describe_place(const oa__yaml_source *source, oa__yaml_place place);

OA_CHECKED oa_status oa__refuse(const oa__loader *loader, oa__item *item, oa_error **err,
                                const char *format, ...) OA_PRINTF(4, 5);
/* If `status` is a failure, makes `*err` a mistake at this place. */
OA_CHECKED oa_status oa__locate_error_at(const oa__yaml_source *source, oa__yaml_place place,
                                         oa_status status, oa_error **err);
OA_CHECKED oa_status oa__locate_error(const oa__loader *loader, oa__item *item, oa_status status,
                                      oa_error **err);
/* The same for a place in a template: `where` has its `offset` in the item's text, or else its
 * `file`, `line` and `column`. */
OA_CHECKED oa_status oa__locate_error_in(const oa__loader *loader, oa__item *item,
                                         const oa_value *where, oa_status status, oa_error **err);
/* Notes a program or a prompt that this machine lacks. The file still loads, since it may be meant
 * for another machine, or make the program itself. */
OA_CHECKED oa_status oa__note_missing(oa__loader *loader, oa__item *item, const char *problem,
                                      oa_error **err);
/* Finds the item's text among `known`, or refuses it with a suggestion. `index` may be NULL. */
OA_CHECKED oa_status oa__look_up(const oa__loader *loader, oa__item *item, const char *what,
                                 const oa_value *known, size_t *index, oa_error **err);

/* expand.c */

/* The item's value, with `${VAR}` replaced in every string. */
OA_CHECKED oa_status oa__expand(const oa__loader *loader, oa__item *item, oa_value **out,
                                oa_error **err);
/* The same for strings that are templates, where a variable's value must stay plain text. Those
 * values join the list `*values`. That may be NULL; if not, they say how to reach a server, so a
 * replay does without them. */
OA_CHECKED oa_status oa__expand_in_templates(const oa__loader *loader, oa__item *item,
                                             oa_value **out, oa_value **values, oa_error **err);
/* A path as the item's own file means it. NULL if memory ran out. */
char *oa__resolve_path(oa__item *item, const char *path);
/* Where the program that `key` of a map names is started: the folder of the file that has the key.
 */
static inline const char *oa__directory_of(oa__item *map, const char *key) {
    return map ? (oa__given(map, key) ? oa__given(map, key) : map)->source->directory : NULL;
}

/* sources.c */

/* Call it for every file that the loader reads, so that an edit counts as a change of a batch.
 * `name` is the path as the pipeline spells it, or NULL for the pipeline file itself. `content` is
 * the parsed value where there is one, so that comments and layout do not count. */
OA_CHECKED oa_status oa__add_file_source(oa__loader *loader, const char *name,
                                         const oa_value *content, oa_error **err);
/* Adds the overrides, the templates' files and the models in use, once every node has loaded. */
OA_CHECKED oa_status oa__finish_sources(oa__loader *loader, oa_error **err);
/* The SHA-256 of a value's JSON, in hexadecimal. NULL if memory ran out. */
oa_value *oa__content_hash(const oa_value *content);

/* graphs.c */

/* Makes the part's builder, with the state, nodes and edges of `definition`. */
OA_CHECKED oa_status oa__part_build(oa__part *part, const char *name, oa__item *definition,
                                    oa_error **err);
OA_CHECKED oa_status oa__part_compile(oa__part *part, oa__item *definition, oa_error **err);
/* The compiled entry of `graphs` that `name` names. */
OA_CHECKED oa_status oa__part_find(oa__loader *loader, oa__item *name, const oa__part **out,
                                   oa_error **err);

/* input.c */

/* Notes a field that a `suspend` of the part accepts. */
OA_CHECKED oa_status oa__part_guard(oa__part *part, const oa_value *field, oa_error **err);
/* Notes those that are copied to or from such a field of a graph inside the compiled part. */
OA_CHECKED oa_status oa__part_inherit_guards(oa__part *part, oa_error **err);
/* The list of the fields that a remote caller may set, for the compiled outermost part. */
OA_CHECKED oa_status oa__load_input(const oa__part *part, oa_value **out, oa_error **err);

/* state.c */

OA_CHECKED oa_status oa__load_state(const oa__part *part, oa_error **err);
OA_CHECKED oa_status oa__check_field(const oa__part *part, oa__item *name, oa_error **err);
/* Refuses the field that `key` of a node's body names, if no write of this kind could fit it. That
 * would otherwise show only once the node's work was done and paid for. */
OA_CHECKED oa_status oa__check_target(const oa__part *part, oa__item *body, const char *key,
                                      oa_kind kind, oa_error **err);
/* Checks the `inputs` and the `outputs` (or whatever `outputs_key` calls them) of a node's body. */
OA_CHECKED oa_status oa__check_projections(const oa__part *parent, const oa__part *child,
                                           oa__item *body, const char *outputs_key, oa_error **err);

/* One file for each of the other top-level keys. */

OA_CHECKED oa_status oa__load_models(oa__loader *loader, oa_error **err);
OA_CHECKED oa_status oa__load_tools(oa__loader *loader, oa_error **err);
/* Loads the graph tools that no node has named, once the graphs are compiled. */
OA_CHECKED oa_status oa__load_unused_tools(oa__loader *loader, oa_error **err);
OA_CHECKED oa_status oa__load_prompts(oa__loader *loader, oa_error **err);
/* Gives {otel, langfuse}, as oa_pipeline_describe() has it. */
OA_CHECKED oa_status oa__load_telemetry(oa__loader *loader, oa_value **out, oa_error **err);
/* Gives the list of keys, or NULL if the file has none. */
OA_CHECKED oa_status oa__read_isolate_by(const oa__loader *loader, oa_value **out, oa_error **err);
/* Sets the outermost builder's store, sessions, version and migrations. */
bool oa__records_calls(const oa__loader *loader);
OA_CHECKED oa_status oa__load_durability(oa__loader *loader, const char *version, oa_error **err);
/* @param session_fields The keys of a map that lasts as long as the graph. */
OA_CHECKED oa_status oa__load_migrations(const oa__part *part, const oa_value *session_fields,
                                         oa_error **err);

/* The tool or tools that `name` names, which last as long as the graph. */
OA_CHECKED oa_status oa__find_tool(oa__part *part, oa__item *name, oa__tool_source *out,
                                   oa_error **err);
/* Refuses a malformed JSON Schema at the keyword that is at fault. */
OA_CHECKED oa_status oa__check_schema(const oa__loader *loader, oa__item *schema, oa_error **err);

#endif
