/* What the parts of prompt management share. */
#ifndef OA_PROMPT_PROMPT_H
#define OA_PROMPT_PROMPT_H

#include "base/memory.h"
#include "template/template.h"

#include <openarmature/prompt.h>

#define OA__DEFAULT_LABEL "production"
/* The largest file, or answer from a server, that holds a prompt or its configuration. */
#define OA__PROMPT_MAX_BYTES ((size_t)16 << 20)

struct oa_prompt {
    oa__refs refs;
    oa_value *record;
    oa_value *sources; /* the text of each template that compiles, to its index in `templates` */
    oa__template **templates;
    size_t template_capacity;
};

/* `sha256:` and the digest of a string's bytes, or of anything else as JSON with sorted keys. */
OA_CHECKED oa_status oa__prompt_hash(const oa_value *content, oa_value **out, oa_error **err);
/* The entries of a map that are settings of a prompt, or its token budget. NULL if memory ran out.
 */
oa_value *oa__prompt_declared_settings(const oa_value *config);
/* Whether a string under this key, at any depth of a chat template, is a template. */
bool oa__prompt_is_template_key(const oa_value *key);
/* What the backend for the folder `root` would read, and the path of its file. `label` may be NULL.
 * OA_ERR_NOT_FOUND if there is no such prompt, and OA_ERR_IO if there is no such folder. */
OA_CHECKED oa_status oa__prompt_read_file(const char *root, const char *name, const char *label,
                                          oa_value **record, oa_value **path, oa_error **err);
/* Reads the files below `folder` that a record's templates include, into its `includes`. So the
 * record is the whole prompt, wherever a pin takes it. */
OA_CHECKED oa_status oa__prompt_add_includes(oa_value **record, const char *folder, oa_error **err);
/* Compiles one of a record's templates. */
OA_CHECKED oa_status oa__prompt_compile(const oa_value *record, const oa_value *source,
                                        oa__template **out, oa_error **err);
/* The time, as records hold it. NULL if memory ran out. */
oa_value *oa__prompt_now(void);

/* Checks a bound on a cached prompt's age, and turns `*has_ttl` on if there is one. */
OA_CHECKED oa_status oa__prompt_settle_ttl(int32_t ttl_s, oa_switch *has_ttl, oa_error **err);
/* Reads and checks the arguments of a fetch. */
OA_CHECKED oa_status oa__prompt_read_fetch(const char *name, const oa_prompt_fetch_options *given,
                                           size_t size, oa_prompt_fetch_options *out,
                                           oa_error **err);

#endif
