/* A value of the file whose strings are templates. It is immutable, and lives in the arena. */
#ifndef OA_PIPELINE_FORMULA_H
#define OA_PIPELINE_FORMULA_H

#include "pipeline/loader.h"
#include "template/template.h"

typedef struct oa__formula oa__formula;

typedef struct oa__formula_options {
    oa__template_form form; /* of the item itself; strings inside a list or map keep their types */
    const char *const *extra_names; /* what it may read beside the fields; ends with NULL */
    bool any_name;                  /* the state that it will read is not the part's */
} oa__formula_options;

/* A NULL item gives a NULL formula. */
OA_CHECKED oa_status oa__formula_load_with(const oa__part *part, oa__item *item,
                                           const oa__formula_options *options,
                                           const oa__formula **out, oa_error **err);
OA_CHECKED oa_status oa__formula_load(const oa__part *part, oa__item *item, oa__template_form form,
                                      const oa__formula **out, oa_error **err);

/* What it always gives, or NULL if that depends on the state. */
const oa_value *oa__formula_constant(const oa__formula *formula);
/* The formula of a list's item or a map's entry, in the order of the file. */
const oa__formula *oa__formula_at(const oa__formula *formula, size_t index);

/* A NULL formula gives NULL. `extra`, a map or NULL, hides the state's fields of the same name. */
OA_CHECKED oa_status oa__formula_render(const oa__formula *formula, const oa_value *state,
                                        const oa_value *extra, oa_value **out, oa_error **err);
/* For the form OA__TEMPLATE_EXPRESSION. A NULL formula is true. */
OA_CHECKED oa_status oa__formula_test(const oa__formula *formula, const oa_value *state, bool *out,
                                      oa_error **err);
/* Renders, and fails, naming the place in the file, unless the result is of this kind. */
OA_CHECKED oa_status oa__formula_render_as(const oa__formula *formula, const oa_value *state,
                                           oa_kind kind, oa_value **out, oa_error **err);
/* Loads a formula for oa__formula_render_as(), and refuses what can never be of this kind. */
OA_CHECKED oa_status oa__formula_load_as(const oa__part *part, oa__item *item, oa_kind kind,
                                         const oa__formula **out, oa_error **err);

/* An update is a map from the part's fields to formulas. */
OA_CHECKED oa_status oa__update_load(const oa__part *part, oa__item *item,
                                     const oa__formula_options *options, const oa__formula **out,
                                     oa_error **err);
OA_CHECKED oa_status oa__update_write(const oa__formula *update, oa_step *step,
                                      const oa_value *extra, oa_error **err);

#endif
