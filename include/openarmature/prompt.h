/** @file
 *  Named, versioned prompts (prompt-management). A manager fetches a prompt from its backends, and
 *  rendering turns it into messages.
 *
 *      OA_TRY(oa_prompt_backend_open_dir("prompts", &files, err));
 *      OA_TRY(oa_prompt_manager_new(&files, 1, NULL, &manager, err));
 *      OA_TRY(oa_prompt_manager_get(manager, "greeting", variables, NULL, &rendered, err));
 *      const oa_value *messages = oa_value_get(rendered, "messages");
 *
 *  A prompt's *record* is a map with the fields of §3:
 *
 *  | field | meaning |
 *  |---|---|
 *  | `name`, `version`, `label` | strings |
 *  | `template` or `chat_template` | a string, or a list of `{role, content}` and `{placeholder}` |
 *  | `template_hash` | `sha256:` and 64 digits, unless the backend gave its own |
 *  | `fetched_at` | in seconds since the Unix epoch |
 *  | `sampling` | optional: a model call's configuration, with `extras` |
 *  | `token_budget` | optional: `{input_max_tokens, total_max_tokens}`, either or both |
 *  | `observability_entities` | optional: Langfuse gives `{langfuse_prompt: {name, version}}` |
 *  | `includes` | optional: the text of each file that its templates `include`, by name |
 *  | `metadata` | optional: whatever else the backend knows |
 *
 *  A *rendered prompt* (§4) is a map with the same fields, less the template and `metadata`, and
 *  with `messages`, `rendered_hash`, `variables`, `rendered_at` and, in a group, `group_name`. Give
 *  it to a model call, whose spans then name the prompt.
 *
 *  Threads: a prompt is immutable; backends and managers are synchronised.
 */
#ifndef OPENARMATURE_PROMPT_H
#define OPENARMATURE_PROMPT_H

#include <openarmature/cancel.h>
#include <openarmature/http.h>
#include <openarmature/value.h>

OA_BEGIN_DECLS

typedef struct oa_prompt oa_prompt;
typedef struct oa_prompt_backend oa_prompt_backend;
typedef struct oa_prompt_manager oa_prompt_manager;

/* Prompts */

/** Makes a prompt from a record. Only `name` and a template are needed: the label defaults to
 *  "production", the time to now, and the hash and version come from the content. Unknown keys of
 *  `sampling` move to its `extras`, and whatever is wrong with `token_budget` is dropped. A fault
 *  inside the template is reported by rendering. */
OA_API OA_CHECKED oa_status oa_prompt_new(const oa_value *record, oa_prompt **out, oa_error **err);
OA_API oa_prompt *oa_prompt_ref(const oa_prompt *prompt);
OA_API void oa_prompt_free(oa_prompt *prompt);
OA_DEFINE_AUTO(oa_prompt);

OA_API const oa_value *oa_prompt_record(const oa_prompt *prompt);

/** Fails with the category `prompt_render_error`, whose fields are {name, version, label,
 *  variables, description}. There, every variable's value is replaced with "<redacted>".
 *  @param variables     A map, or NULL. A template may use no name that it lacks.
 *  @param placeholders  A map from each placeholder to a list of messages, or NULL.
 *  @param[out] out      The rendered prompt. */
OA_API OA_CHECKED oa_status oa_prompt_render(const oa_prompt *prompt, const oa_value *variables,
                                             const oa_value *placeholders, oa_value **out,
                                             oa_error **err);

/** Groups rendered prompts for tracing (§10). Fewer than two is `prompt_group_invalid`.
 *  @param members   A list.
 *  @param[out] out  {group_name, members}. Call the model with these, which bear the name. */
OA_API OA_CHECKED oa_status oa_prompt_group(const char *group_name, const oa_value *members,
                                            oa_value **out, oa_error **err);

/* Backends. To write your own, see sys/prompt_backend.h. */

/** Serves the files under a folder, reading them on every fetch. docs/prompts.md has the layout. */
OA_API OA_CHECKED oa_status oa_prompt_backend_open_dir(const char *path, oa_prompt_backend **out,
                                                       oa_error **err);

typedef struct oa_langfuse_prompts_options {
    const char *base_url;   /**< NULL: LANGFUSE_BASE_URL (or an older name), or the cloud. */
    const char *public_key; /**< NULL: LANGFUSE_PUBLIC_KEY. */
    const char *secret_key; /**< NULL: LANGFUSE_SECRET_KEY. */
    oa_http *http;          /**< NULL: a client with the defaults. */
    uint64_t timeout_ms;    /**< 0: 5,000. */
} oa_langfuse_prompts_options;

OA_API OA_CHECKED oa_status
oa_prompt_backend_open_langfuse_sized(const oa_langfuse_prompts_options *options, size_t size,
                                      oa_prompt_backend **out, oa_error **err);
/** Serves Langfuse's text and chat prompts, each cached for 60 seconds unless a fetch says
 *  otherwise. Without keys it is unavailable, so that the next backend serves. */
static inline OA_CHECKED oa_status oa_prompt_backend_open_langfuse(
    const oa_langfuse_prompts_options *options, oa_prompt_backend **out, oa_error **err) {
    return oa_prompt_backend_open_langfuse_sized(options, sizeof *options, out, err);
}

OA_API oa_prompt_backend *oa_prompt_backend_ref(oa_prompt_backend *backend);
OA_API void oa_prompt_backend_free(oa_prompt_backend *backend);
OA_DEFINE_AUTO(oa_prompt_backend);

typedef struct oa_prompt_fetch_options {
    const char *label; /**< NULL: what the manager resolves, or else "production". */
    const oa_cancel *cancel;
    /** The age at which a cached prompt is too old. Negative is refused. */
    int32_t cache_ttl_s;
    /** OA_ON: a `cache_ttl_s` of 0 means a fresh read, and not the default. */
    oa_switch has_cache_ttl;
} oa_prompt_fetch_options;

OA_API OA_CHECKED oa_status oa_prompt_backend_fetch_sized(oa_prompt_backend *backend,
                                                          const char *name,
                                                          const oa_prompt_fetch_options *options,
                                                          size_t size, oa_prompt **out,
                                                          oa_error **err);
/** Fails with the category `prompt_not_found` or `prompt_store_unavailable`, or with
 *  OA_ERR_INVALID if what is stored is malformed. */
static inline OA_CHECKED oa_status oa_prompt_backend_fetch(oa_prompt_backend *backend,
                                                           const char *name,
                                                           const oa_prompt_fetch_options *options,
                                                           oa_prompt **out, oa_error **err) {
    return oa_prompt_backend_fetch_sized(backend, name, options, sizeof *options, out, err);
}

/* Managers */

/** Chooses a prompt's label (§7), or gives NULL to leave the choice to `labels`. The text must
 *  last until the fetch returns. Threads: the fetching one, and calls overlap. */
typedef const char *(*oa_prompt_label_fn)(const char *name, void *data);

typedef struct oa_prompt_manager_options {
    /** A map from a prompt's name to its label. The key `default` serves every other name. */
    const oa_value *labels;
    oa_prompt_label_fn resolve_label;
    void *data;           /**< For `resolve_label`. */
    oa_free_fn free_data; /**< Releases `data` with the manager, or at once on failure. */
    int32_t cache_ttl_s;  /**< For a fetch that gives none. Both are as for a fetch. */
    oa_switch has_cache_ttl;
} oa_prompt_manager_options;

OA_API OA_CHECKED oa_status oa_prompt_manager_new_sized(oa_prompt_backend *const *backends,
                                                        size_t count,
                                                        const oa_prompt_manager_options *options,
                                                        size_t size, oa_prompt_manager **out,
                                                        oa_error **err);
/** @param backends One or more, in the order to try them. The manager keeps its own references. */
static inline OA_CHECKED oa_status oa_prompt_manager_new(oa_prompt_backend *const *backends,
                                                         size_t count,
                                                         const oa_prompt_manager_options *options,
                                                         oa_prompt_manager **out, oa_error **err) {
    return oa_prompt_manager_new_sized(backends, count, options, sizeof *options, out, err);
}
OA_API void oa_prompt_manager_free(oa_prompt_manager *manager);
OA_DEFINE_AUTO(oa_prompt_manager);

OA_API OA_CHECKED oa_status oa_prompt_manager_fetch_sized(oa_prompt_manager *manager,
                                                          const char *name,
                                                          const oa_prompt_fetch_options *options,
                                                          size_t size, oa_prompt **out,
                                                          oa_error **err);
/** Tries the next backend only while they are unavailable: `prompt_not_found` ends the search, so
 *  that a retired prompt does not come back from an old copy (§9). */
static inline OA_CHECKED oa_status oa_prompt_manager_fetch(oa_prompt_manager *manager,
                                                           const char *name,
                                                           const oa_prompt_fetch_options *options,
                                                           oa_prompt **out, oa_error **err) {
    return oa_prompt_manager_fetch_sized(manager, name, options, sizeof *options, out, err);
}

OA_API OA_CHECKED oa_status oa_prompt_manager_get_sized(oa_prompt_manager *manager,
                                                        const char *name, const oa_value *variables,
                                                        const oa_prompt_fetch_options *options,
                                                        size_t size, oa_value **out,
                                                        oa_error **err);
/** Fetches, then renders. `variables` fills the placeholders too. */
static inline OA_CHECKED oa_status oa_prompt_manager_get(oa_prompt_manager *manager,
                                                         const char *name,
                                                         const oa_value *variables,
                                                         const oa_prompt_fetch_options *options,
                                                         oa_value **out, oa_error **err) {
    return oa_prompt_manager_get_sized(manager, name, variables, options, sizeof *options, out,
                                       err);
}

/** From now on, each name and label keeps the first prompt that it gives, and no backend is asked
 *  for it again. This is how a long job stays on the versions that it started with.
 *  @param pins What oa_prompt_manager_copy_pins() gave, perhaps in another process, or NULL. These
 *              replace any pins of the same name and label. */
OA_API OA_CHECKED oa_status oa_prompt_manager_pin(oa_prompt_manager *manager, const oa_value *pins,
                                                  oa_error **err);
/** The records of the pinned prompts: a list that only grows. Yours to free; never NULL. */
OA_API oa_value *oa_prompt_manager_copy_pins(oa_prompt_manager *manager);

OA_END_DECLS

#endif
