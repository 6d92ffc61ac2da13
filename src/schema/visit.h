/* One validation, as the keywords see it. A check gives whether the instance passed. When work or
 * memory runs out, the validation's status says so and every later check fails at once. */
#ifndef OA_SCHEMA_VISIT_H
#define OA_SCHEMA_VISIT_H

#include "schema/subschema.h"

typedef struct oa__validation {
    const oa__schema *schema;
    oa_value *violations;
    oa__buffer lines;       /* the same, as text */
    oa_value *reported;     /* its keys are what must not be reported again */
    size_t violation_count; /* including those that are not listed */
    size_t steps_left;
    oa_status status;
    oa_error **err;
} oa__validation;

/* One subschema, applied to one place in the instance. */
struct oa__visit {
    oa__validation *validation;
    const oa__visit *outer;
    const oa__subschema *subschema;
    const oa_value *instance;
    size_t member; /* its index in the outer visit's instance, or OA__NOT_FOUND if it is that */
    bool *seen;    /* which members have been evaluated; NULL if nobody will ask */
    unsigned depth;
    bool quiet; /* only the verdict is wanted */
};

/* A visit to the same instance, which may be adjusted before it is run. */
oa__visit oa__visit_inner(const oa__visit *outer, const oa__subschema *subschema);
/* A visit to an item or a property. */
oa__visit oa__visit_member(const oa__visit *outer, const oa__subschema *subschema, size_t member);
bool oa__visit_run(oa__visit visit);
/* Runs quietly. What it evaluated counts as seen only if it passes. */
bool oa__visit_try(oa__visit visit);

/* Whether to go on after this verdict: a failure ends a quiet visit. */
bool oa__visit_continues(const oa__visit *visit, bool valid);
/* Records a violation, and gives false. The `quoted` value, unless NULL, follows as JSON. */
bool oa__visit_fail(const oa__visit *visit, const char *keyword, const char *message,
                    const oa_value *quoted);
/* The same for a property that the instance lacks, at the place where it would be. */
bool oa__visit_fail_missing(const oa__visit *visit, const char *keyword, const oa_value *name);
/* The same for an instance that is of none of the `wanted` kinds. */
bool oa__visit_fail_type(const oa__visit *visit, const char *keyword, unsigned wanted);
/* Whether a report is wanted, and this rule has not yet made one at this place. Without it, each
 * level of a recursive union would multiply the work. */
bool oa__visit_is_first_report(const oa__visit *visit, const oa__rule *rule);

bool oa__visit_spend(const oa__visit *visit, size_t steps);
/* Zeroed memory, or NULL once the validation has been stopped for the lack of it. */
void *oa__visit_allocate(const oa__visit *visit, size_t count, size_t size);
bool oa__visit_matches(const oa__visit *visit, const oa__pattern *pattern, const oa_value *text);

#endif
