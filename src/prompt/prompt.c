/* Makes a prompt from its record: checks the record, fills in what is missing and compiles its
 * templates. The backends and hosts call it. A prompt never changes once it is made. */
#include "prompt/prompt.h"

#include "base/clock.h"
#include "base/format/json.h"
#include "base/log.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "base/value/value.h"

#include <string.h>

#define HASH_PREFIX "sha256:"

enum {
    VERSION_DIGITS = 16
};

oa_status oa__prompt_hash(const oa_value *content, oa_value **out, oa_error **err) {
    uint8_t digest[OA__SHA256_BYTES];
    if (oa_value_kind(content) == OA_KIND_STRING) {
        oa__sha256(oa_value_string(content), oa_value_count(content), digest);
    } else {
        OA__BUFFER(json);
        oa__json_write(&json, content, OA_JSON_SORTED);
        OA_TRY(oa__buffer_check(&json, err));
        oa__sha256(json.bytes, json.length, digest);
    }
    char text[sizeof HASH_PREFIX + (2 * sizeof digest)] = HASH_PREFIX;
    oa__hex_encode(digest, sizeof digest, text + strlen(HASH_PREFIX));
    *out = oa_value_new_string(text);
    return oa__made(*out, err);
}

oa_value *oa__prompt_now(void) {
    return oa_value_new_float((double)oa__wall_clock_ns() / (double)OA__NS_PER_S);
}

static bool is_one_of(const oa_value *key, const char *const *names) {
    while (*names && !oa__value_is(key, *names))
        names++;
    return *names != NULL;
}

typedef struct field {
    const char *name;
    oa_kind kind;
} field;

/* Each table ends with an empty row. */
static const field record_fields[] = {
    {"name", OA_KIND_STRING},
    {"version", OA_KIND_STRING},
    {"label", OA_KIND_STRING},
    {"template", OA_KIND_STRING},
    {"chat_template", OA_KIND_LIST},
    {"template_hash", OA_KIND_STRING},
    {"fetched_at", OA_KIND_FLOAT},
    {"observability_entities", OA_KIND_MAP},
    {"metadata", OA_KIND_MAP},
    {"includes", OA_KIND_MAP},
    {0},
};
static const field sampling_fields[] = {
    {"temperature", OA_KIND_FLOAT},
    {"max_tokens", OA_KIND_INT},
    {"top_p", OA_KIND_FLOAT},
    {"seed", OA_KIND_INT},
    {"frequency_penalty", OA_KIND_FLOAT},
    {"presence_penalty", OA_KIND_FLOAT},
    {"stop_sequences", OA_KIND_LIST},
    {"extras", OA_KIND_MAP},
    {0},
};

oa_value *oa__prompt_declared_settings(const oa_value *config) {
    oa_value *settings = oa_value_new_map();
    for (const field *at = sampling_fields; at->name; at++)
        oa__map_put_ref(&settings, at->name, oa_value_get(config, at->name));
    oa__map_put_ref(&settings, "token_budget", oa_value_get(config, "token_budget"));
    return settings;
}

/* Copies these fields, in this order and without nulls. */
static oa_status copy_fields(const oa_value *given, const field *fields, oa_value **record,
                             oa_error **err) {
    for (size_t i = 0; fields[i].name; i++) {
        const oa_value *value = oa_value_get(given, fields[i].name);
        oa_kind kind = oa_value_kind(value);
        if (kind == OA_KIND_NULL)
            continue;
        if (kind != fields[i].kind && (kind != OA_KIND_INT || fields[i].kind != OA_KIND_FLOAT))
            return oa_fail(err, OA_ERR_INVALID, "a prompt's %s must be of type %s, not %s",
                           fields[i].name, oa_kind_name(fields[i].kind), oa_kind_name(kind));
        OA_TRY(oa_value_set(record, fields[i].name, value, err));
    }
    return OA_OK;
}

/* Takes the value. */
static oa_status set_default(oa_value **record, const char *key, oa_value *value, oa_error **err) {
    OA_AUTO(oa_value) taken = value;
    return oa_value_get(*record, key) ? OA_OK : oa_value_set_take(record, key, &taken, err);
}

static oa_status add_identity(oa_value **record, oa_error **err) {
    const oa_value *text = oa_value_get(*record, "template");
    const oa_value *chat = oa_value_get(*record, "chat_template");
    if (!oa_value_get(*record, "name") || !text == !chat)
        return oa_fail(err, OA_ERR_INVALID,
                       "a prompt needs a name, and either a template or a chat_template");
    OA_AUTO(oa_value) hash = NULL;
    const oa_value *includes = oa_value_get(*record, "includes");
    OA_AUTO(oa_value) content = includes ? oa_value_pack("[vv]", text ? text : chat, includes)
                                         : oa_value_ref(text ? text : chat);
    OA_TRY(oa__made(content, err));
    OA_TRY(oa__prompt_hash(content, &hash, err));
    const char *digits = oa_value_string(hash) + strlen(HASH_PREFIX);
    OA_TRY(set_default(record, "version", oa_value_new_text(digits, VERSION_DIGITS), err));
    OA_TRY(set_default(record, "label", oa_value_new_string(OA__DEFAULT_LABEL), err));
    OA_TRY(set_default(record, "template_hash", OA_MOVE(hash), err));
    return set_default(record, "fetched_at", oa__prompt_now(), err);
}

/* The model is the provider's to choose (§3), and a budget never reaches the request. */
static oa_status add_sampling(oa_value **record, const oa_value *given, oa_error **err) {
    static const char *const left_out[] = {"model", "token_budget", NULL};
    if (oa_value_kind(given) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "a prompt's settings must be a dict");
    OA_AUTO(oa_value) sampling = NULL;
    OA_TRY(copy_fields(given, sampling_fields, &sampling, err));
    OA_AUTO(oa_value) extras = oa_value_ref(oa_value_get(sampling, "extras"));
    for (size_t i = 0; i < oa_value_count(given); i++) {
        const oa_value *key = oa_value_key_at(given, i);
        const oa_value *value = oa_value_at(given, i);
        if (oa_value_kind(value) != OA_KIND_NULL && !oa_value_find(sampling, key) &&
            !is_one_of(key, left_out))
            OA_TRY(oa_value_put(&extras, key, value, err));
    }
    if (oa_value_count(extras))
        OA_TRY(oa_value_set(&sampling, "extras", extras, err));
    return sampling ? oa_value_set(record, "sampling", sampling, err) : OA_OK;
}

/* A budget is advisory, so a malformed one must not break the call (§5). */
static oa_status add_budget(oa_value **record, const oa_value *given, oa_error **err) {
    static const char *const bounds[] = {"input_max_tokens", "total_max_tokens"};
    OA_AUTO(oa_value) budget = NULL;
    bool malformed = oa_value_kind(given) != OA_KIND_MAP && oa_value_kind(given) != OA_KIND_NULL;
    for (size_t i = 0; i < OA__COUNT(bounds); i++) {
        const oa_value *bound = oa_value_get(given, bounds[i]);
        if (oa_value_kind(bound) == OA_KIND_INT && oa_value_int(bound) >= 0)
            OA_TRY(oa_value_set(&budget, bounds[i], bound, err));
        else if (oa_value_kind(bound) != OA_KIND_NULL)
            malformed = true;
    }
    if (malformed)
        oa__log(OA_LOG_WARNING,
                "prompt \"%s\": ignoring a token_budget that is not a whole number of tokens",
                oa_value_string(oa_value_get(*record, "name")));
    return budget ? oa_value_set(record, "token_budget", budget, err) : OA_OK;
}

static oa_status make_record(const oa_value *given, oa_value **record, oa_error **err) {
    OA_TRY(copy_fields(given, record_fields, record, err));
    OA_TRY(add_identity(record, err));
    const oa_value *sampling = oa_value_get(given, "sampling");
    if (oa_value_kind(sampling) != OA_KIND_NULL)
        OA_TRY(add_sampling(record, sampling, err));
    const oa_value *budget = oa_value_get(given, "token_budget");
    return add_budget(record, budget ? budget : oa_value_get(sampling, "token_budget"), err);
}

oa_status oa__prompt_compile(const oa_value *record, const oa_value *source, oa__template **out,
                             oa_error **err) {
    /* Without a folder, nothing is added to it. */
    oa__template_files files = {.found = (oa_value *)oa_value_get(record, "includes")};
    return oa__template_compile_with(source, OA__TEMPLATE_TEXT, NULL, files.found ? &files : NULL,
                                     out, err);
}

/* A template that does not compile is left for rendering to report (§11). */
static oa_status compile(void *data, const oa_value *source, oa_error **err) {
    oa_prompt *prompt = data;
    if (oa_value_find(prompt->sources, source))
        return OA_OK;
    OA_AUTO(oa__template) compiled = NULL;
    oa_status status = oa__prompt_compile(prompt->record, source, &compiled, NULL);
    if (status != OA_OK)
        return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
    size_t count = oa_value_count(prompt->sources);
    OA_TRY(OA__RESERVE(prompt->templates, prompt->template_capacity, count + 1, err));
    OA_AUTO(oa_value) index = oa_value_new_int((int64_t)count);
    OA_TRY(oa_value_put(&prompt->sources, source, index, err));
    prompt->templates[count] = OA_MOVE(compiled);
    return OA_OK;
}

bool oa__prompt_is_template_key(const oa_value *key) {
    static const char *const templated[] = {"content",     "text",       "url",
                                            "base64_data", "media_type", NULL};
    return is_one_of(key, templated);
}

typedef oa_status (*visit_fn)(void *data, const oa_value *source, oa_error **err);

static oa_status visit_segments(const oa_value *value, visit_fn visit, void *data, oa_error **err) {
    for (size_t i = 0; oa_value_at(value, i); i++) {
        const oa_value *member = oa_value_at(value, i);
        if (oa_value_string(member) && oa__prompt_is_template_key(oa_value_key_at(value, i)))
            OA_TRY(visit(data, member, err));
        OA_TRY(visit_segments(member, visit, data, err));
    }
    return OA_OK;
}

static oa_status visit_templates(const oa_value *record, visit_fn visit, void *data,
                                 oa_error **err) {
    const oa_value *text = oa_value_get(record, "template");
    return text ? visit(data, text, err)
                : visit_segments(oa_value_get(record, "chat_template"), visit, data, err);
}

/* Compiling reads the files. Any mistake shows again when the record's template is compiled. */
static oa_status read_includes(void *files, const oa_value *source, oa_error **err) {
    if (!strstr(oa_value_string(source), "include"))
        return OA_OK;
    OA_AUTO(oa__template) compiled = NULL;
    oa_status status =
        oa__template_compile_with(source, OA__TEMPLATE_TEXT, NULL, files, &compiled, NULL);
    return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
}

oa_status oa__prompt_add_includes(oa_value **record, const char *folder, oa_error **err) {
    oa__template_files files = {.folder = folder};
    oa_status status = visit_templates(*record, read_includes, &files, err);
    OA_AUTO(oa_value) found = files.found;
    return status == OA_OK && found ? oa_value_set(record, "includes", found, err) : status;
}

oa_status oa_prompt_new(const oa_value *record, oa_prompt **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa_prompt) prompt = OA__NEW(oa_prompt);
    OA_TRY(oa__made(prompt, err));
    atomic_init(&prompt->refs, 1);
    OA_TRY(make_record(record, &prompt->record, err));
    OA_TRY(visit_templates(prompt->record, compile, prompt, err));
    *out = OA_MOVE(prompt);
    return OA_OK;
}

oa_prompt *oa_prompt_ref(const oa_prompt *prompt) {
    oa_prompt *shared = (oa_prompt *)prompt;
    if (shared)
        oa__retain(&shared->refs);
    return shared;
}

void oa_prompt_free(oa_prompt *prompt) {
    if (!prompt || !oa__release(&prompt->refs))
        return;
    for (size_t i = 0; i < oa_value_count(prompt->sources); i++)
        oa__template_free(prompt->templates[i]);
    oa__free((void *)prompt->templates);
    oa_value_free(prompt->sources);
    oa_value_free(prompt->record);
    oa__free(prompt);
}

const oa_value *oa_prompt_record(const oa_prompt *prompt) {
    return prompt->record;
}
