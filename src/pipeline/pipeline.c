/* Loads a pipeline file: parses the YAML, hands each top-level key to the file that knows it, and
 * compiles the graph. Hosts and `oa` call it. The file is trusted, since it may name commands and
 * read the environment. */
#include "pipeline/pipeline.h"
#include "pipeline/models.h"

#include "base/error.h"
#include "base/options.h"
#include "base/text.h"
#include "graph/run/isolation.h"
#include "pipeline/dry_run.h"
#include "pipeline/eval/check_list.h"
#include "pipeline/files/files.h"
#include "pipeline/indexes.h"
#include "pipeline/keys.h"

#include <string.h>

struct oa_pipeline {
    const oa__model *models;     /* in the arena */
    const oa_value *model_names; /* likewise */
    oa_graph *graph;
    oa_value *description;
    oa_prompt_manager *prompts; /* the graph's arena owns it */
    oa_value *named_prompts;
    oa_value *overrides;
    const oa__check_list *checks;  /* the graph's arena owns it */
    const oa__index_list *indexes; /* likewise */
};

static const oa__key_rule rules[] = {
    {"name", OA__TEXT,
     .help = "Shown in traces and listings. By default the file's name up to its first dot."},
    {"description", OA__TEXT,
     .help = "For readers, and for a model that has the pipeline as an MCP tool."},
    {"version", OA__TEXT, .help = "Saved with every run and session: \"1\" by default."},
    {"sessions", OA__TEXT,
     .help = "Files with the same value share sessions: the pipeline's name by default."},
    {"isolate_by", OA__TEXT_LIST,
     .help = "Metadata keys. Runs whose values differ share no session, cached reply or memory: "
             "[tenant, tenantId] by default."},
    {"record", OA__BOOL, .help = "Keep each model and tool call in the store: true by default."},
    {"include", OA__ANY,
     .help = "Files whose `models`, `tools`, `graphs`, `indexes` and `checks` this one also has.",
     .keywords = "{type: [string, array], items: {type: string}}"},
    {"state", OA__MAP, .help = "The fields of the state, by name.",
     .map = OA__NAMED(oa__field_map)},
    {"input", OA__TEXT_LIST,
     .help = "The fields that a remote caller may set. By default all, but those that have a "
             "default and that a `suspend` accepts."},
    {"output", OA__TEXT_LIST, .help = "The fields that results show. By default all."},
    {"models", OA__MAP, .help = "The models, by name. `${VAR}` and `${VAR:-default}` expand here.",
     .map = OA__NAMED(oa__model_map)},
    {"tools", OA__MAP, .help = "The tools, by name. `${VAR}` and `${VAR:-default}` expand here.",
     .map = OA__NAMED(oa__tool_map)},
    {"indexes", OA__MAP, .help = "Searchable files and memories, by name. `oa index` builds one.",
     .map = OA__NAMED(oa__index_map)},
    {"prompts", OA__LIST, .help = "Where stored prompts come from, in the order to try.",
     .items = &oa__prompt_backend_map},
    {"telemetry", OA__ANY, .help = "Each observer's flags, or `false` to switch both off.",
     .map = &oa__telemetry_map},
    {"graphs", OA__MAP, .help = "Graphs for nodes to run, by name.",
     .map = OA__NAMED(oa__graph_map)},
    {"migrations", OA__LIST, .help = "How stored state is carried from one version to the next.",
     .items = &oa__migration_map},
    {"checks", OA__MAP,
     .help = "What `oa eval` scores, by name: an expression, a judge or a command.",
     .map = OA__NAMED(oa__check_map)},
    {"entry", OA__TEXT, OA__REQUIRED, .help = "The name of the first node."},
    {"nodes", OA__MAP, OA__REQUIRED, .help = "The nodes, by name.", .map = OA__NAMED(oa__node_map)},
    {0},
};
const oa__key_map oa__file_map = {.rules = rules};

static void close_part(oa__part *part) {
    oa_value_free(part->guards);
    oa_builder_free(part->builder);
    oa_graph_free(part->graph);
}

static void close_loader(oa__loader *loader) {
    close_part(&loader->main);
    for (size_t i = 0; loader->parts && i < oa__count_of(oa__given(loader->root, "graphs")); i++)
        close_part(&loader->parts[i]);
    oa__free(loader->parts);
    oa_value_free(loader->tool_names);
    oa_value_free(loader->models_in_use);
    oa_value_free(loader->sources);
    oa_value_free(loader->named_prompts);
    oa_value_free(loader->missing_functions);
    oa_value_free(loader->added_metadata);
    oa_value_free(loader->missing_files);
    oa__arena_free(loader->graph_tools);
    oa__arena_free(loader->arena);
    oa__close_documents(loader);
    oa_value_free(loader->template_files.found);
    oa__free(loader->directory);
}

oa_status oa__check_top_keys(oa__loader *loader, oa__item *root, oa_error **err) {
    oa__key_rule unread[OA__COUNT(rules)];
    for (size_t i = 0; i < OA__COUNT(rules); i++)
        unread[i] = (oa__key_rule){rules[i].name, OA__ANY};
    return oa__read_keys(&loader->main, root, unread, NULL, err);
}

/* Those that no node names are checked too. */
static oa_status load_graphs(oa__loader *loader, const char *name, const char *version,
                             oa_error **err) {
    oa__item *graphs = oa__given(loader->root, "graphs");
    loader->parts = oa__calloc(oa__count_of(graphs), sizeof *loader->parts);
    OA_TRY(oa__made(loader->parts, err));
    OA_TRY(oa__part_build(&loader->main, name, loader->root, err));
    for (size_t i = 0; i < oa__count_of(graphs); i++) {
        const oa__part *part = NULL;
        OA_TRY(oa__part_find(loader, graphs->entries[i].key, &part, err));
    }
    OA_TRY(oa__load_unused_tools(loader, err));
    OA_TRY(oa__load_durability(loader, version, err));
    return oa__part_compile(&loader->main, loader->root, err);
}

static oa_status list_output(const oa__part *part, oa_value **out, oa_error **err) {
    oa__item *output = oa__given(part->loader->root, "output");
    *out = oa_value_new_list();
    for (size_t i = 0; i < oa__count_of(output ? output : part->state); i++) {
        oa__item *field = output ? output->entries[i].node : part->state->entries[i].key;
        OA_TRY(oa__check_field(part, field, err));
        OA_TRY(oa_value_append(out, field->text, err));
    }
    return OA_OK;
}

static const char *base_name(const char *path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static oa_status describe_calls(const oa__loader *loader, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) tools = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(loader->tool_names); i++)
        OA_TRY(oa_value_append(&tools, oa_value_key_at(loader->tool_names, i), err));
    OA_TRY(oa_value_set(out, "tools", tools, err));
    return oa_value_set_take(out, "record", OA_TEMP(oa_value_new_bool(oa__records_calls(loader))),
                             err);
}

static oa_status describe(oa__loader *loader, const char *name, const char *version, oa_value **out,
                          oa_error **err) {
    OA_AUTO(oa_value) input = NULL;
    OA_AUTO(oa_value) output = NULL;
    OA_AUTO(oa_value) telemetry = NULL;
    OA_TRY(oa__load_input(&loader->main, &input, err));
    OA_TRY(list_output(&loader->main, &output, err));
    OA_TRY(oa__load_telemetry(loader, &telemetry, err));
    OA__AUTO(char) file = oa__resolve_path(loader->root, base_name(loader->path));
    OA_TRY(oa__made(file, err));
    *out = oa_value_pack("{s:s, s:s, s:s, s:t, s:v, s:v, s:{s:v}, s:v, s:v, s:v}", "name", name,
                         "version", version, "file", file, "fingerprint",
                         oa__content_hash(loader->root->value), "input", input, "output", output,
                         "labels", "output", output, "telemetry", telemetry, "models",
                         loader->models_in_use, "missing_functions", loader->missing_functions);
    OA_TRY(oa__made(*out, err));
    OA_TRY(oa_value_set(out, "missing_files", loader->missing_files, err));
    OA_TRY(oa_value_set(out, "added_metadata", loader->added_metadata, err));
    oa__item *about = oa__given(loader->root, "description");
    OA_TRY(oa_value_set(out, "description", about ? about->text : oa_value_new_null(), err));
    oa__item *shared = oa__given(loader->root, "sessions");
    OA_AUTO(oa_value) sessions = oa_value_new_string(shared ? oa__text_of(shared) : name);
    OA_TRY(oa__made(sessions, err));
    OA_TRY(oa_value_set(out, "sessions", sessions, err));
    OA_TRY(
        oa_value_set_take(out, "isolate_by", OA_TEMP(oa__isolation_keys(loader->main.graph)), err));
    OA_TRY(describe_calls(loader, out, err));
    OA_TRY(oa__finish_sources(loader, err));
    return oa_value_set(out, "sources", loader->sources, err);
}

static oa_status load(oa__loader *loader, oa_pipeline *pipeline, oa_error **err) {
    const oa_value *settings = NULL;
    OA_TRY(oa__read_pipeline_file(loader, err));
    OA_TRY(oa__read_keys(&loader->main, loader->root, rules, &settings, err));
    const char *stem = base_name(loader->path);
    const char *name = oa__setting_text(settings, "name");
    const char *version =
        oa_value_get(settings, "version") ? oa__setting_text(settings, "version") : "1";
    OA__AUTO(char) own_name = name ? oa__strdup(name) : oa__strndup(stem, strcspn(stem, "."));
    OA_TRY(oa__made(own_name, err));
    OA_TRY(oa__load_models(loader, err));
    OA_TRY(oa__load_indexes(loader, err));
    OA_TRY(oa__load_tools(loader, err));
    OA_TRY(oa__load_prompts(loader, err));
    OA_TRY(load_graphs(loader, own_name, version, err));
    pipeline->graph = oa_graph_ref(loader->main.graph);
    pipeline->overrides = oa_value_ref(loader->options.overrides);
    pipeline->prompts = loader->prompts;
    pipeline->models = loader->models;
    pipeline->model_names = loader->model_names;
    pipeline->indexes = loader->indexes;
    pipeline->named_prompts = OA_MOVE(loader->named_prompts);
    OA_TRY(describe(loader, own_name, version, &pipeline->description, err));
    return oa__load_checks(loader, &pipeline->checks, err);
}

static oa_status load_file(const char *path, const oa_pipeline_options *options,
                           oa__dry_run *dry_run, bool opens_judges, oa_pipeline **out,
                           oa_error **err) {
    *out = NULL;
    if (!path)
        return oa_fail(err, OA_ERR_INVALID, "a pipeline needs the path of its file");
    __attribute__((cleanup(close_loader)))
    oa__loader loader = {.options = *options,
                         .path = path,
                         .dry_run = dry_run,
                         .opens_judges = opens_judges,
                         .arena = oa__arena_new(),
                         .models_in_use = oa_value_new_map(),
                         .missing_functions = oa_value_new_list(),
                         .added_metadata = oa_value_new_list(),
                         .missing_files = oa_value_new_list()};
    loader.main.loader = &loader;
    OA_AUTO(oa_pipeline) pipeline = OA__NEW(oa_pipeline);
    if (!pipeline || !loader.arena)
        return oa__nomem(err);
    OA_AUTO(oa_error) failure = NULL;
    if (load(&loader, pipeline, &failure) != OA_OK) {
        /* An override can make a line of the file wrong, as when it replaces what that names. */
        bool may_be_theirs =
            oa_value_count(options->overrides) && oa_value_get(oa_error_fields(failure), "line");
        oa_status status = oa__fail_again(err, failure);
        return may_be_theirs ? oa_error_wrap(err, status, "with the overrides applied") : status;
    }
    *out = OA_MOVE(pipeline);
    return OA_OK;
}

oa_status oa__pipeline_load(const char *path, const oa_pipeline_options *options,
                            oa__dry_run *dry_run, oa_pipeline **out, oa_error **err) {
    return load_file(path, options, dry_run, false, out, err);
}

oa_status oa__pipeline_load_with_judges(const char *path, const oa_pipeline_options *options,
                                        oa_pipeline **out, oa_error **err) {
    return load_file(path, options, NULL, true, out, err);
}

const oa__check_list *oa__pipeline_checks(const oa_pipeline *pipeline) {
    return pipeline->checks;
}

oa_status oa_pipeline_load_sized(const char *path, const oa_pipeline_options *options, size_t size,
                                 oa_pipeline **out, oa_error **err) {
    *out = NULL;
    oa_pipeline_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    return oa__pipeline_load(path, &known, NULL, out, err);
}

void oa_pipeline_free(oa_pipeline *pipeline) {
    if (!pipeline)
        return;
    oa_graph_free(pipeline->graph);
    oa_value_free(pipeline->description);
    oa_value_free(pipeline->named_prompts);
    oa_value_free(pipeline->overrides);
    oa__free(pipeline);
}

oa_graph *oa_pipeline_graph(const oa_pipeline *pipeline) {
    return pipeline ? pipeline->graph : NULL;
}

const oa_value *oa_pipeline_describe(const oa_pipeline *pipeline) {
    return pipeline ? pipeline->description : NULL;
}

oa_status oa_pipeline_index(const oa_pipeline *pipeline, const char *name, oa_index **out,
                            oa_error **err) {
    *out = NULL;
    if (!pipeline || !name)
        return oa_fail(err, OA_ERR_INVALID, "finding an index needs a pipeline and a name");
    return oa__index_list_get(pipeline->indexes, name, out, err);
}

const oa_value *oa__pipeline_overrides(const oa_pipeline *pipeline) {
    return pipeline->overrides;
}

const oa_value *oa__pipeline_model_names(const oa_pipeline *pipeline) {
    return pipeline->model_names;
}

const struct oa__model_layer *oa__pipeline_chat_model(const oa_pipeline *pipeline, size_t index) {
    return oa__model_chat_chain(&pipeline->models[index]);
}

oa_prompt_manager *oa__pipeline_prompts(const oa_pipeline *pipeline) {
    return pipeline->prompts;
}

oa_status oa_pipeline_pin_prompts(const oa_pipeline *pipeline, const oa_value *pins,
                                  const oa_cancel *cancel, oa_value **out, oa_error **err) {
    *out = NULL;
    if (pipeline->prompts)
        OA_TRY(oa_prompt_manager_pin(pipeline->prompts, pins, err));
    for (size_t i = 0; i < oa_value_count(pipeline->named_prompts); i++) {
        const oa_value *named = oa_value_at(pipeline->named_prompts, i);
        oa_prompt_fetch_options options = {.label = oa__setting_text(named, "label"),
                                           .cancel = cancel};
        OA_AUTO(oa_prompt) prompt = NULL;
        OA_TRY(oa_prompt_manager_fetch(pipeline->prompts, oa__setting_text(named, "name"), &options,
                                       &prompt, err));
    }
    *out = pipeline->prompts ? oa_prompt_manager_copy_pins(pipeline->prompts) : oa_value_new_list();
    return OA_OK;
}
