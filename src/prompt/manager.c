/* Chooses a prompt's label, tries the backends in order, and pins prompts so that later fetches get
 * the same version. Hosts and pipeline nodes call it, from any number of threads. */
#include "prompt/prompt.h"

#include "base/error.h"
#include "base/log.h"
#include "base/options.h"
#include "base/thread.h"
#include "prompt/cache.h"

#include <string.h>

struct oa_prompt_manager {
    oa_prompt_backend **backends;
    size_t backend_count;
    oa_prompt_manager_options options;
    oa_value *labels;
    atomic_bool pinning;
    pthread_mutex_t lock; /* guards what follows */
    oa__prompt_cache pinned;
    oa_value *pins; /* the records of `pinned`, in its order */
};

static oa_status check_labels(const oa_value *labels, oa_error **err) {
    bool valid = !labels || oa_value_kind(labels) == OA_KIND_MAP;
    for (size_t i = 0; valid && i < oa_value_count(labels); i++)
        valid = oa_value_string(oa_value_at(labels, i)) != NULL;
    return valid ? OA_OK : oa_fail(err, OA_ERR_INVALID, "labels must map names to strings");
}

oa_status oa_prompt_manager_new_sized(oa_prompt_backend *const *backends, size_t count,
                                      const oa_prompt_manager_options *options, size_t size,
                                      oa_prompt_manager **out, oa_error **err) {
    *out = NULL;
    oa_prompt_manager_options known;
    oa_status status = OA__READ_OPTIONS(known, options, size, err);
    OA_AUTO(oa_prompt_manager) manager =
        OA__NEW_OWNER(oa_prompt_manager, known.data, known.free_data);
    OA_TRY(oa__made(manager, err));
    *manager = (oa_prompt_manager){
        .options = known, .lock = PTHREAD_MUTEX_INITIALIZER, .pins = oa_value_new_list()};
    OA_TRY(status);
    OA_TRY(oa__prompt_settle_ttl(known.cache_ttl_s, &manager->options.has_cache_ttl, err));
    OA_TRY(check_labels(known.labels, err));
    if (count == 0)
        return oa_fail(err, OA_ERR_INVALID, "a prompt manager needs a backend");
    manager->labels = oa_value_ref(known.labels);
    OA_TRY(oa__made(manager->backends = oa__calloc(count, sizeof *manager->backends), err));
    for (size_t i = 0; i < count; i++) {
        if (!backends[i])
            return oa_fail(err, OA_ERR_INVALID, "prompt backend %zu is NULL", i);
        manager->backends[manager->backend_count++] = oa_prompt_backend_ref(backends[i]);
    }
    *out = OA_MOVE(manager);
    return OA_OK;
}

void oa_prompt_manager_free(oa_prompt_manager *manager) {
    if (!manager)
        return;
    for (size_t i = 0; i < manager->backend_count; i++)
        oa_prompt_backend_free(manager->backends[i]);
    oa__free(manager->backends);
    if (manager->options.free_data)
        manager->options.free_data(manager->options.data);
    oa_value_free(manager->labels);
    oa_value_free(manager->pins);
    oa__prompt_cache_free(&manager->pinned);
    pthread_mutex_destroy(&manager->lock);
    oa__free(manager);
}

static const char *resolve_label(const oa_prompt_manager *manager, const char *name) {
    const char *label = NULL;
    if (manager->options.resolve_label)
        label = manager->options.resolve_label(name, manager->options.data);
    if (!label)
        label = oa_value_string(oa_value_get(manager->labels, name));
    if (!label)
        label = oa_value_string(oa_value_get(manager->labels, "default"));
    return label ? label : OA__DEFAULT_LABEL;
}

static oa_status ask_backends(const oa_prompt_manager *manager, const char *name,
                              const oa_prompt_fetch_options *options, oa_prompt **out,
                              oa_error **err) {
    for (size_t i = 0;; i++) {
        OA_AUTO(oa_error) error = NULL;
        if (oa_prompt_backend_fetch(manager->backends[i], name, options, out, &error) == OA_OK)
            return OA_OK;
        const char *category = oa_error_category(error);
        if (i + 1 == manager->backend_count || !category ||
            strcmp(category, "prompt_store_unavailable") != 0)
            return oa__fail_again(err, error);
        oa__log(OA_LOG_WARNING, "%s; trying the next backend", oa_error_summary(error));
    }
}

/* With the lock held. */
static oa_status pin(oa_prompt_manager *manager, const oa_prompt *prompt, oa_error **err) {
    const oa_value *record = prompt->record;
    const oa__cached_prompt *item =
        oa__prompt_cache_find(&manager->pinned, oa_value_string(oa_value_get(record, "name")),
                              oa_value_string(oa_value_get(record, "label")));
    OA_AUTO(oa_value) pins = oa_value_ref(manager->pins);
    OA_TRY(item ? oa_value_set_at(&pins, (size_t)(item - manager->pinned.items), record, err)
                : oa_value_append(&pins, record, err));
    OA_TRY(oa__prompt_cache_put(&manager->pinned, prompt, 0, err));
    oa_value_free(manager->pins);
    manager->pins = OA_MOVE(pins);
    return OA_OK;
}

/* Gives the pinned prompt. If there is none, `fetched` (which may be NULL) becomes it. */
static oa_status settle(oa_prompt_manager *manager, const char *name, const char *label,
                        const oa_prompt *fetched, oa_prompt **out, oa_error **err) {
    OA__LOCKED(&manager->lock);
    const oa__cached_prompt *item = oa__prompt_cache_find(&manager->pinned, name, label);
    if (!item && fetched)
        OA_TRY(pin(manager, fetched, err));
    *out = oa_prompt_ref(item ? item->prompt : fetched);
    return OA_OK;
}

oa_status oa_prompt_manager_fetch_sized(oa_prompt_manager *manager, const char *name,
                                        const oa_prompt_fetch_options *options, size_t size,
                                        oa_prompt **out, oa_error **err) {
    *out = NULL;
    oa_prompt_fetch_options known;
    OA_TRY(oa__prompt_read_fetch(name, options, size, &known, err));
    if (!known.label)
        known.label = resolve_label(manager, name);
    if (known.has_cache_ttl != OA_ON) {
        known.cache_ttl_s = manager->options.cache_ttl_s;
        known.has_cache_ttl = manager->options.has_cache_ttl;
    }
    if (!atomic_load(&manager->pinning))
        return ask_backends(manager, name, &known, out, err);
    OA_TRY(settle(manager, name, known.label, NULL, out, err));
    if (*out)
        return OA_OK;
    OA_AUTO(oa_prompt) fetched = NULL;
    OA_TRY(ask_backends(manager, name, &known, &fetched, err));
    return settle(manager, name, known.label, fetched, out, err);
}

oa_status oa_prompt_manager_get_sized(oa_prompt_manager *manager, const char *name,
                                      const oa_value *variables,
                                      const oa_prompt_fetch_options *options, size_t size,
                                      oa_value **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa_prompt) prompt = NULL;
    OA_TRY(oa_prompt_manager_fetch_sized(manager, name, options, size, &prompt, err));
    return oa_prompt_render(prompt, variables, variables, out, err);
}

oa_status oa_prompt_manager_pin(oa_prompt_manager *manager, const oa_value *pins, oa_error **err) {
    if (pins && oa_value_kind(pins) != OA_KIND_LIST)
        return oa_fail(err, OA_ERR_INVALID, "pins must be a list of prompt records");
    for (size_t i = 0; i < oa_value_count(pins); i++) {
        OA_AUTO(oa_prompt) prompt = NULL;
        OA_TRY(oa_prompt_new(oa_value_at(pins, i), &prompt, err));
        OA__LOCKED(&manager->lock);
        OA_TRY(pin(manager, prompt, err));
    }
    atomic_store(&manager->pinning, true);
    return OA_OK;
}

oa_value *oa_prompt_manager_copy_pins(oa_prompt_manager *manager) {
    OA__LOCKED(&manager->lock);
    return oa_value_ref(manager->pins);
}
