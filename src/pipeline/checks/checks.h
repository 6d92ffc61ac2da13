/* Checks for what is well formed but cannot be what its author meant. Each of these would otherwise
 * show only after a model had been paid, or never. */
#ifndef OA_PIPELINE_CHECKS_CHECKS_H
#define OA_PIPELINE_CHECKS_CHECKS_H

#include "pipeline/loader.h"
#include "template/template.h"

/* chat_config.c */

/* `is_whole` says that no call adds to `config`, so that it must have what the api requires. */
OA_CHECKED oa_status oa__check_chat_config(const oa__loader *loader, oa__item *place,
                                           const oa_llm *llm, const oa_value *config, bool is_whole,
                                           oa_error **err);

/* config_overrides.c */

/* Refuses an override that misspells a setting in a `config`, or gives one the wrong type. */
OA_CHECKED oa_status oa__check_config_overrides(const oa__loader *loader, oa__item *config,
                                                oa_error **err);

/* nodes.c */

/* Refuses the body of an `llm`, `embed` or `rerank` node whose result goes nowhere. */
OA_CHECKED oa_status oa__check_result_is_used(const oa__loader *loader, oa__item *body,
                                              oa_error **err);
/* Refuses `{field}` where `{{ field }}` was meant. For a string, give its template. For a map,
 * which is what YAML makes of it without quotes, give NULL. */
OA_CHECKED oa_status oa__check_single_braces(const oa__part *part, oa__item *item,
                                             const oa__template *template, oa_error **err);
/* The one field that a model node may name in single braces, as in "Reply in the form {answer}":
 * its `into`, unless that is also an input. Otherwise NULL. */
const oa_value *oa__answer_field(const oa__part *part, oa__item *body);
/* Fails with the advice for one such name, and no place. */
OA_CHECKED oa_status oa__fail_single_braces(const oa_value *name, oa_error **err);

/* prompt_files.c */

/* Checks the templates of the stored prompt that a node's body names,
 * if one of the file's folders has it. A mistake is placed in the prompt's own file. */
OA_CHECKED oa_status oa__check_prompt(const oa__part *part, oa__item *body, const char *name,
                                      const char *label, oa_error **err);

/* schemas.c */

/* Refuses a misspelt keyword or required property, in a schema that compiles. */
OA_CHECKED oa_status oa__check_schema_spelling(const oa__loader *loader, oa__item *schema,
                                               oa_error **err);

/* tool_settings.c */

/* Refuses a malformed template anywhere in the item, and one that reads a name other than `meta`
 * and the keys of `known`. A NULL `known` allows any. */
OA_CHECKED oa_status oa__check_tool_templates(oa__loader *loader, oa__item *item,
                                              const oa_value *known, oa_error **err);
/* Checks a map that has `command`, `env`, `url` or `headers`. `settings` is what it expands to. */
OA_CHECKED oa_status oa__check_tool(oa__loader *loader, oa__item *map, const oa_value *settings,
                                    oa_error **err);

#endif
