/* Compares a pipeline with what a batch stored of it, and names the differences. execute.c calls it
 * before any row runs, and a worker before it joins a batch. The words hold no credential, since
 * the sources hold none. */
#include "batch/changes.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/memory.h"
#include "batch/digest.h"
#include "pipeline/pipeline.h"

#include <inttypes.h>

#define LATE_PINS "%s/prompts/"

static const char *text_at(const oa_value *map, const char *key) {
    return oa_value_string(oa_value_get(map, key));
}

static void separate(oa__buffer *words) {
    if (words->length > 0)
        oa__buffer_append_string(words, ", ");
}

static const oa_value *sources_of(const oa_pipeline *pipeline) {
    return oa_value_get(oa_pipeline_describe(pipeline), "sources");
}

/* A source that only one side has was added or removed by a change to another. */
static void name_sources(const oa_value *earlier, const oa_value *sources, oa__buffer *words) {
    for (size_t i = 0; i < oa_value_count(earlier); i++) {
        const oa_value *was = oa_value_at(earlier, i);
        const oa_value *is = oa_value_find(sources, oa_value_key_at(earlier, i));
        if (!is || oa_value_equal(was, is))
            continue;
        separate(words);
        oa__buffer_append_string(words, oa_value_string(oa_value_key_at(earlier, i)));
        if (text_at(was, "text") && text_at(is, "text"))
            oa__buffer_format(words, " (from %s to %s)", text_at(was, "text"), text_at(is, "text"));
    }
}

static oa_status finish_words(oa__buffer *words, oa_value **out, oa_error **err) {
    *out = NULL;
    return words->length > 0 ? oa__buffer_to_value(words, out, err) : oa__buffer_check(words, err);
}

oa_status oa__changed_sources(const oa_value *earlier, const oa_pipeline *pipeline, oa_value **out,
                              oa_error **err) {
    const oa_value *all = sources_of(pipeline);
    OA_AUTO(oa_value) compared = NULL;
    for (size_t i = 0; i < oa_value_count(all); i++)
        if (!oa_value_get(oa_value_at(all, i), "replayed"))
            OA_TRY(oa_value_put(&compared, oa_value_key_at(all, i), oa_value_at(all, i), err));
    OA__BUFFER(words);
    name_sources(earlier, compared, &words);
    return finish_words(&words, out, err);
}

bool oa__prompt_is_managed(const oa_value *prompt) {
    return oa_value_count(oa_value_get(prompt, "observability_entities")) > 0;
}

/* A file that is gone, or can no longer be read, has changed too. */
static oa_status check_prompt(const oa_value *pin, const oa_pipeline *pipeline,
                              const oa_cancel *cancel, bool *has_changed, oa_error **err) {
    static const char *const keys[] = {"template_hash", "sampling", "token_budget"};
    oa_prompt_manager *manager = oa__pipeline_prompts(pipeline);
    if (oa__prompt_is_managed(pin) || !manager)
        return OA_OK;
    OA_AUTO(oa_prompt) prompt = NULL;
    OA_AUTO(oa_error) failure = NULL;
    oa_prompt_fetch_options options = {.label = text_at(pin, "label"), .cancel = cancel};
    oa_status status =
        oa_prompt_manager_fetch(manager, text_at(pin, "name"), &options, &prompt, &failure);
    if (status == OA_ERR_NOMEM || status == OA_ERR_CANCELLED)
        return oa__fail_again(err, failure);
    *has_changed = !prompt;
    for (size_t i = 0; prompt && i < OA__COUNT(keys); i++)
        *has_changed |= !oa_value_equal(oa_value_get(pin, keys[i]),
                                        oa_value_get(oa_prompt_record(prompt), keys[i]));
    return OA_OK;
}

static oa_status add_pin(const char *key, const oa_value *pin, void *pins, oa_error **err) {
    (void)key;
    return oa_value_append((oa_value **)pins, pin, err);
}

oa_status oa__batch_changes(const oa__batch_record *saved, const oa_pipeline *pipeline,
                            const oa_cancel *cancel, oa_value **out, oa_value **pins,
                            oa_error **err) {
    OA__BUFFER(words);
    name_sources(oa_value_get(saved->entry, "sources"), sources_of(pipeline), &words);
    OA_AUTO(oa_value) all = oa_value_ref(oa_value_get(saved->entry, "prompts"));
    char prefix[OA__BATCH_KEY_SIZE];
    (void)snprintf(prefix, sizeof prefix, LATE_PINS, saved->id);
    OA_TRY(oa__documents_visit(saved->store, OA__BATCH_PARTS, prefix, add_pin, (void *)&all, err));
    for (size_t i = 0; i < oa_value_count(all); i++) {
        const oa_value *pin = oa_value_at(all, i);
        bool has_changed = false;
        OA_TRY(check_prompt(pin, pipeline, cancel, &has_changed, err));
        if (has_changed) {
            separate(&words);
            oa__buffer_format(&words, "the prompt \"%.80s\"", text_at(pin, "name"));
        } else {
            OA_TRY(oa_value_append(pins, pin, err));
        }
    }
    return finish_words(&words, out, err);
}

static oa_status save_pin(const oa__batch_record *saved, const oa_value *pin, oa_error **err) {
    OA_AUTO(oa_value) name =
        oa_value_pack("[v, v]", oa_value_get(pin, "name"), oa_value_get(pin, "label"));
    int64_t digest = 0;
    OA_TRY(oa__made(name, err));
    OA_TRY(oa__digest_value(name, &digest, err));
    char key[OA__BATCH_KEY_SIZE];
    (void)snprintf(key, sizeof key, LATE_PINS "%" PRId64, saved->id, digest);
    return oa__document_put(saved->store, OA__BATCH_PARTS, key, pin, err);
}

oa_status oa__late_pins_save(const oa__batch_record *saved, const oa_pipeline *pipeline,
                             size_t *known, oa_error **err) {
    oa_prompt_manager *manager = oa__pipeline_prompts(pipeline);
    OA_AUTO(oa_value) pins = manager ? oa_prompt_manager_copy_pins(manager) : NULL;
    for (; *known < oa_value_count(pins); ++*known)
        OA_TRY(save_pin(saved, oa_value_at(pins, *known), err));
    return OA_OK;
}

oa_status oa__late_pins_remove(const oa__batch_record *saved, oa_error **err) {
    char prefix[OA__BATCH_KEY_SIZE];
    (void)snprintf(prefix, sizeof prefix, LATE_PINS, saved->id);
    return oa__batch_remove_parts(saved->store, prefix, NULL, err);
}
