/* A templated value is a value of the file whose strings are templates. It is immutable, and lives
 * in the arena. */
#ifndef OA_PIPELINE_TEMPLATED_H
#define OA_PIPELINE_TEMPLATED_H

#include "pipeline/loader.h"
#include "template/template.h"

/* The name under which templates see the run's metadata, unless a field has it. */
#define OA__META_NAME "meta"

typedef struct oa__templated oa__templated;

typedef struct oa__templated_options {
    oa__template_form form; /* of the item itself; strings inside a list or map keep their types */
    const char *const *extra_names; /* what it may read beside the fields; ends with NULL */
    bool any_name;                  /* the state that it will read is not the part's */
    bool holds_messages;            /* so a `content` or a `text` inside may be {file: PATH} */
    bool compares_cells;            /* see oa__template_compare_cells() */
} oa__templated_options;

/* A NULL item gives NULL. In the form OA__TEMPLATE_TEXT, {file: PATH} is that file's template. */
OA_CHECKED oa_status oa__templated_load_with(const oa__part *part, oa__item *item,
                                             const oa__templated_options *options,
                                             const oa__templated **out, oa_error **err);
OA_CHECKED oa_status oa__templated_load(const oa__part *part, oa__item *item,
                                        oa__template_form form, const oa__templated **out,
                                        oa_error **err);

/* What it always gives, or NULL if that depends on the state. */
const oa_value *oa__templated_constant(const oa__templated *templated);
/* NULL unless it is a string. */
const oa__template *oa__templated_template(const oa__templated *templated);
/* oa__template_members(), for every template in it. */
OA_CHECKED oa_status oa__templated_members(const oa__templated *templated, const char *variable,
                                           oa_value **keys, bool *reads_all, oa_error **err);
/* A list's item or a map's entry, in the order of the file. */
const oa__templated *oa__templated_at(const oa__templated *templated, size_t index);

/* NULL gives NULL. `extra`, a map or NULL, hides the state's fields of the same name. */
OA_CHECKED oa_status oa__templated_render(const oa__templated *templated, const oa_value *state,
                                          const oa_value *extra, oa_value **out, oa_error **err);
/* For the form OA__TEMPLATE_EXPRESSION. NULL is true. An edge is outside any step, so the caller
 * gives the metadata. Rendering takes that of the current step. */
OA_CHECKED oa_status oa__templated_test(const oa__templated *templated, const oa_value *state,
                                        const oa_value *metadata, bool *out, oa_error **err);
/* Renders, and fails, naming the place in the file, unless the result is of this kind. */
OA_CHECKED oa_status oa__templated_render_as(const oa__templated *templated, const oa_value *state,
                                             oa_kind kind, oa_value **out, oa_error **err);
/* Loads a value for oa__templated_render_as(), and refuses what can never be of this kind. */
OA_CHECKED oa_status oa__templated_load_as(const oa__part *part, oa__item *item, oa_kind kind,
                                           const oa__templated **out, oa_error **err);
/* The same for a list of messages. */
OA_CHECKED oa_status oa__templated_load_messages(const oa__part *part, oa__item *item,
                                                 const oa__templated **out, oa_error **err);

/* An update is a map from the part's fields to templated values. */
OA_CHECKED oa_status oa__update_load(const oa__part *part, oa__item *item,
                                     const oa__templated_options *options,
                                     const oa__templated **out, oa_error **err);
OA_CHECKED oa_status oa__update_write(const oa__templated *update, oa_step *step,
                                      const oa_value *extra, oa_error **err);

#endif
