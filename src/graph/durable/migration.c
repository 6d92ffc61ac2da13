/* Finds the shortest chain of registered migrations between two schema versions, and runs it on
 * stored states. resume.c and session.c call it, with a list that no longer changes. */
#include "graph/durable/migration.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/value/value.h"

/* What a breadth-first search knows of the chains that end with one step. */
typedef struct chain_end {
    size_t length; /* of the shortest; 0 until one is found */
    size_t previous;
    bool ambiguous;
} chain_end;

static oa_status fail(const oa__migrations *migrations, const char *fault, const oa_value *from,
                      const oa_value *to, const oa_value *more, const oa_error *cause,
                      const char *detail, oa_error **err) {
    OA__AUTO(char) category = oa__format("%s_state_migration_%s", migrations->subject, fault);
    OA_AUTO(oa_value) facts = oa_value_pack("{s:v, s:v}", "from_version", from, "to_version", to);
    if (!category || !facts || oa_error_status(cause) == OA_ERR_NOMEM)
        return oa__nomem(err);
    OA_TRY(oa_value_extend(&facts, more, err));
    return oa__fail_as(err, category, &(oa_error_options){.fields = facts, .cause = cause},
                       "migrating a %s from version \"%s\" to \"%s\": %s", migrations->subject,
                       oa_value_string(from), oa_value_string(to), detail);
}

static oa_status missing(const oa__migrations *migrations, const oa_value *from, const oa_value *to,
                         oa_error **err) {
    OA__BUFFER(known);
    for (size_t i = 0; i < migrations->count; i++)
        oa__buffer_format(&known, "%s%s -> %s", i ? ", " : "",
                          oa_value_string(migrations->steps[i].from),
                          oa_value_string(migrations->steps[i].to));
    OA_TRY(oa__buffer_check(&known, err));
    OA_AUTO(oa_value) more =
        oa_value_pack("{s:I, s:s}", "registered_migrations_count", (int64_t)migrations->count,
                      "registry_description", migrations->count ? oa__buffer_text(&known) : "none");
    OA_TRY(oa__made(more, err));
    return fail(migrations, "missing", from, to, more, NULL, "no chain of migrations leads there",
                err);
}

oa_status oa__migrations_add(oa__migrations *migrations, const char *from, const char *to,
                             oa_migration_fn function, void *data, oa_error **err) {
    if (!from || !to || !function)
        return oa_fail(err, OA_ERR_INVALID, "a migration needs two versions and a function");
    OA_AUTO(oa_value) source = oa_value_new_string(from);
    OA_AUTO(oa_value) target = oa_value_new_string(to);
    if (!source || !target)
        return oa__nomem(err);
    for (size_t i = 0; i < migrations->count; i++)
        if (oa_value_equal(migrations->steps[i].from, source) &&
            oa_value_equal(migrations->steps[i].to, target))
            return fail(migrations, "chain_ambiguous", source, target, NULL, NULL,
                        "two migrations are registered for it", err);
    OA_TRY(OA__RESERVE(migrations->steps, migrations->capacity, migrations->count + 1, err));
    migrations->steps[migrations->count++] =
        (oa__migration_step){OA_MOVE(source), OA_MOVE(target), function, data};
    return OA_OK;
}

void oa__migrations_clear(oa__migrations *migrations) {
    for (size_t i = 0; i < migrations->count; i++) {
        oa_value_free(migrations->steps[i].from);
        oa_value_free(migrations->steps[i].to);
    }
    oa__free(migrations->steps);
}

/* The shortest chain found so far that ends at `version`, as the end of a chain one step longer. */
static chain_end chain_to(const oa__migrations *migrations, const chain_end *ends, size_t length,
                          const oa_value *version) {
    chain_end best = {0};
    for (size_t i = 0; i < migrations->count; i++) {
        if (ends[i].length != length || !oa_value_equal(migrations->steps[i].to, version))
            continue;
        best = (chain_end){length + 1, i, ends[i].ambiguous || best.length != 0};
    }
    return best;
}

static chain_end search(const oa__migrations *migrations, const oa_value *from, const oa_value *to,
                        chain_end *ends) {
    for (size_t i = 0; i < migrations->count; i++)
        ends[i].length = oa_value_equal(migrations->steps[i].from, from) ? 1 : 0;
    for (size_t length = 1; length <= migrations->count; length++) {
        chain_end found = chain_to(migrations, ends, length, to);
        if (found.length)
            return found;
        for (size_t i = 0; i < migrations->count; i++)
            if (ends[i].length == 0)
                ends[i] = chain_to(migrations, ends, length, migrations->steps[i].from);
    }
    return (chain_end){0};
}

static oa_status run_step(const oa__migrations *migrations, const oa__migration_step *step,
                          oa_migration *subject, oa_error **err) {
    subject->before = oa_value_ref(subject->state);
    OA_AUTO(oa_error) cause = NULL;
    if (oa__error_settle(&cause, step->function(subject, &subject->state, step->data, &cause)))
        return fail(migrations, "failed", step->from, step->to, NULL, cause,
                    oa_error_summary(cause), err);
    return oa__made(subject->state, err);
}

static oa_status run_chain(const oa__migrations *migrations, const chain_end *ends, size_t last,
                           oa_migration *subjects, size_t count, oa_error **err) {
    if (ends[last].length > 1)
        OA_TRY(run_chain(migrations, ends, ends[last].previous, subjects, count, err));
    oa_status status = OA_OK;
    for (size_t i = 0; i < count && status == OA_OK; i++)
        status = run_step(migrations, &migrations->steps[last], &subjects[i], err);
    for (size_t i = 0; i < count; i++)
        oa_value_free(OA_MOVE(subjects[i].before));
    return status;
}

oa_status oa__migrations_run(const oa__migrations *migrations, const oa_value *from,
                             const oa_value *to, oa_migration *subjects, size_t count,
                             size_t *chain_length, oa_error **err) {
    *chain_length = 0;
    OA_AUTO(oa_value) source = oa_value_string(from) ? oa_value_ref(from) : oa_value_new_string("");
    OA_TRY(oa__made(source, err));
    if (oa_value_equal(source, to))
        return OA_OK;
    OA__AUTO(chain_end) ends = oa__calloc(migrations->count, sizeof *ends);
    OA_TRY(oa__made(ends, err));
    chain_end found = search(migrations, source, to, ends);
    if (found.length == 0)
        return missing(migrations, source, to, err);
    if (found.ambiguous)
        return fail(migrations, "chain_ambiguous", source, to, NULL, NULL,
                    "several chains of migrations are equally short", err);
    OA_TRY(run_chain(migrations, ends, found.previous, subjects, count, err));
    *chain_length = found.length - 1;
    return OA_OK;
}

size_t oa_migration_depth(const oa_migration *migration) {
    return migration->depth;
}

oa_status oa_migration_rename_node(oa_migration *migration, const char *from, const char *to,
                                   oa_error **err) {
    if (!oa__value_is(migration->node, from))
        return OA_OK;
    OA_AUTO(oa_value) name = oa_value_new_string(to);
    OA_TRY(oa__made(name, err));
    oa__value_assign(&migration->node, name);
    return OA_OK;
}
