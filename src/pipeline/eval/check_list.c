/* Loads the top-level key `checks`: expressions, judges and commands. pipeline.c calls it last, for
 * every load, so a mistake in a check shows in `oa check`. It computes nothing. */
#include "pipeline/eval/check_list.h"

#include "pipeline/keys.h"

static const oa__key_rule judge_rules[] = {
    {"model", OA__TEXT, OA__REQUIRED, .help = "An entry of `models`."},
    {"input", OA__ANY, OA__REQUIRED,
     .help = "What to grade: a template, or a map of templates. The judge gets it as data."},
    {"rubric", OA__TEMPLATE, OA__REQUIRED,
     .help = "What a good answer is like. It may read `case`, and nothing that the run wrote."},
    {0},
};

static const oa__key_rule rules[] = {
    {"judge", OA__MAP, .help = "Asks a model for a score and its reason.",
     .map = OA__KEYS("judge", judge_rules)},
    {"command", OA__TEXT_LIST, OA__EXPANDED,
     .help = "A program that reads {state, case, run, meta} as JSON, and prints a score."},
    {"env", OA__TEXT_MAP, OA__EXPANDED, .help = "Variables for the command."},
    {"timeout_s", OA__POSITIVE, OA__EXPANDED, .help = "Seconds for the command: 300 by default."},
    {0},
};
const oa__key_map oa__check_map = {"check", rules,
                                   .keywords = "{type: [object, string, number, boolean]}"};

static oa_status load_template(oa__loader *loader, oa__item *item, oa__template_form form,
                               oa__check_list *list, const oa__templated **out, oa_error **err) {
    static const char *const names[] = {OA__CASE_NAME, OA__RUN_NAME, NULL};
    oa__templated_options options = {.form = form, .extra_names = names, .compares_cells = true};
    OA_TRY(oa__templated_load_with(&loader->main, item, &options, out, err));
    return oa__templated_members(*out, OA__CASE_NAME, &list->columns, &list->reads_all_columns,
                                 err);
}

/* The rubric is among the judge's instructions, where what it grades must not stand. */
static oa_status check_rubric(const oa__loader *loader, oa__item *item, const oa__templated *rubric,
                              oa_error **err) {
    const oa_value *names = oa__template_variables(oa__templated_template(rubric));
    for (size_t i = 0; i < oa_value_count(names); i++)
        if (!oa__value_is(oa_value_key_at(names, i), OA__CASE_NAME))
            return oa__refuse(loader, item, err,
                              "a rubric can read only \"case\"; put \"%s\" in the judge's input",
                              oa_value_string(oa_value_key_at(names, i)));
    return OA_OK;
}

static oa_status open_judge(oa__loader *loader, oa__item *name, oa__check *check, oa_error **err) {
    if (!loader->opens_judges)
        return oa__look_up(loader, name, "model", loader->model_names, NULL, err);
    OA_TRY(oa__find_chat_model(loader, name, &check->judge, err));
    const oa__model *model = check->judge;
    const oa_provider_options *provider = &model->provider;
    if (model->host || model->is_scripted)
        return OA_OK;
    oa_value *identity = oa_value_pack("[v, s, s, s, s, s, v]", oa__value_of(model->item),
                                       provider->base_url, provider->model, provider->cloud,
                                       provider->region, provider->project, model->config);
    check->judge_identity = identity;
    return oa__arena_keep_value(loader->arena, identity, err);
}

static oa_status load_judge(oa__loader *loader, oa__item *body, oa__check_list *list,
                            oa__check *check, oa_error **err) {
    oa__item *rubric = oa__given(body, "rubric");
    OA_TRY(oa__read_keys(&loader->main, body, judge_rules, NULL, err));
    OA_TRY(load_template(loader, oa__given(body, "input"), OA__TEMPLATE_VALUE, list, &check->input,
                         err));
    OA_TRY(load_template(loader, rubric, OA__TEMPLATE_TEXT, list, &check->rubric, err));
    OA_TRY(check_rubric(loader, rubric, check->rubric, err));
    return open_judge(loader, oa__given(body, "model"), check, err);
}

static oa_status load_command(oa__loader *loader, oa__item *body, const oa_value *settings,
                              oa__check *check, oa_error **err) {
    char *directory = oa__strdup(oa__directory_of(body, "command"));
    OA_TRY(oa__arena_keep(loader->arena, directory, oa__free, err));
    uint64_t timeout_ms = oa__setting_ms(settings, "timeout_s");
    oa__process_job *job = &check->program;
    *job = (oa__process_job){.command = oa_value_get(settings, "command"),
                             .env = oa_value_get(settings, "env"),
                             .directory = directory,
                             .timeout_ms = timeout_ms ? timeout_ms : OA__TOOL_DEFAULT_TIMEOUT_MS,
                             .max_output_bytes = OA__TOOL_DEFAULT_MAX_OUTPUT_BYTES};
    return oa__locate_error(loader, body, oa__process_check(job->command, job->env, err), err);
}

static oa_status load_body(oa__loader *loader, oa__yaml_entry entry, oa__check_list *list,
                           oa__check *check, oa_error **err) {
    oa__item *body = entry.node;
    if (body->text && !oa__is(body, OA_KIND_NULL))
        return load_template(loader, body, OA__TEMPLATE_EXPRESSION, list, &check->expression, err);
    const oa_value *settings = NULL;
    OA_TRY(oa__read_keys(&loader->main, body, rules, &settings, err));
    if (oa__given(body, "judge") && body->count == 1)
        return load_judge(loader, oa__given(body, "judge"), list, check, err);
    if (oa__given(body, "judge") || !oa_value_get(settings, "command"))
        return oa__refuse(loader, entry.key, err,
                          "a check is an expression, {judge: ...} or {command: ...}");
    list->reads_all_columns = true;
    return load_command(loader, body, settings, check, err);
}

static oa_status load_check(oa__loader *loader, oa__yaml_entry entry, oa__check_list *list,
                            oa_error **err) {
    oa__check *check = &list->items[list->count++];
    OA_TRY(load_body(loader, entry, list, check, err));
    OA_AUTO(oa_value) parts =
        oa_value_pack("[v, v]", entry.node->value, oa__templated_constant(check->rubric));
    oa_value *kept =
        parts ? oa_value_pack("[v, t]", entry.key->text, oa__content_hash(parts)) : NULL;
    check->name = oa_value_at(kept, 0);
    check->definition = oa_value_at(kept, 1);
    return oa__arena_keep_value(loader->arena, kept, err);
}

static oa_status list_tool_files(oa__item *tool, oa_value **paths, oa_error **err) {
    oa__item *command =
        oa__given(oa__given(tool, "mcp") ? oa__given(tool, "mcp") : tool, "command");
    for (size_t i = 0; i < oa__count_of(command); i++) {
        oa__item *word = command->entries[i].node;
        OA__AUTO(char) path = oa__resolve_path(word, word->text ? oa__text_of(word) : "");
        OA_TRY(oa__made(path, err));
        OA_TRY(oa_value_append_take(paths, OA_TEMP(oa_value_new_string(path)), err));
    }
    return OA_OK;
}

static void release_list(void *data) {
    oa__check_list *list = data;
    oa_value_free(list->columns);
    oa_value_free(list->tool_files);
    oa__free(list->items);
    oa__free(list);
}

oa_status oa__load_checks(oa__loader *loader, const oa__check_list **out, oa_error **err) {
    oa__item *checks = oa__given(loader->root, "checks");
    oa__item *tools = oa__given(loader->root, "tools");
    oa__check_list *list = OA__NEW(oa__check_list);
    OA_TRY(oa__arena_keep(loader->arena, list, release_list, err));
    *out = list;
    list->tools = loader->tools;
    OA_TRY(oa__made(list->items = oa__calloc(oa__count_of(checks), sizeof *list->items), err));
    for (size_t i = 0; i < oa__count_of(checks); i++)
        OA_TRY(load_check(loader, checks->entries[i], list, err));
    for (size_t i = 0; i < oa__count_of(tools); i++)
        OA_TRY(list_tool_files(tools->entries[i].node, &list->tool_files, err));
    return OA_OK;
}
