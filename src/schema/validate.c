/* Validates a value against a compiled schema, within a limit on work, and says where it fails.
 * Tools, structured output and signals call it. Each call has its own state, so threads can share a
 * schema. */
#include "schema/visit.h"

#include "base/format/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/value/value.h"

enum {
    MAX_QUOTED_BYTES = 1000
};

bool oa__visit_spend(const oa__visit *visit, size_t steps) {
    oa__validation *validation = visit->validation;
    if (validation->status != OA_OK)
        return false;
    if (steps <= validation->steps_left) {
        validation->steps_left -= steps;
        return true;
    }
    validation->status = oa_fail(validation->err, OA_ERR_LIMIT,
                                 "validating needs more than %d steps", OA__SCHEMA_MAX_STEPS);
    return false;
}

void *oa__visit_allocate(const oa__visit *visit, size_t count, size_t size) {
    void *block = oa__calloc(count, size);
    if (!block)
        visit->validation->status = oa__nomem(visit->validation->err);
    return block;
}

bool oa__visit_matches(const oa__visit *visit, const oa__pattern *pattern, const oa_value *text) {
    oa__validation *validation = visit->validation;
    bool found = false;
    if (oa__visit_spend(visit, 1))
        validation->status =
            oa__pattern_search(pattern, text, &validation->steps_left, &found, validation->err);
    return found;
}

static void write_pointer(oa__buffer *out, const oa__visit *visit) {
    if (!visit->outer)
        return;
    write_pointer(out, visit->outer);
    if (visit->member == OA__NOT_FOUND)
        return;
    const oa_value *key = oa_value_key_at(visit->outer->instance, visit->member);
    if (key)
        oa__pointer_append(out, oa_value_string(key), oa_value_count(key));
    else
        oa__buffer_format(out, "/%zu", visit->member);
}

static oa_status list_violation(const oa__visit *visit, const char *keyword, const char *message,
                                const oa_value *quoted, oa_error **err) {
    OA__BUFFER(pointer);
    OA__BUFFER(text);
    write_pointer(&pointer, visit);
    oa__buffer_append_string(&text, message);
    if (quoted) {
        oa__buffer_append_byte(&text, ' ');
        oa__json_write(&text, quoted, 0);
    }
    if (text.length > MAX_QUOTED_BYTES) {
        oa__buffer_truncate(&text, oa__utf8_floor(text.bytes, text.length, MAX_QUOTED_BYTES));
        oa__buffer_append_string(&text, "...");
    }
    OA_TRY(oa__buffer_check(&pointer, err));
    OA_TRY(oa__buffer_check(&text, err));
    oa_value *violation = oa_value_pack(
        "{s:t, s:s, s:s}", "pointer", oa_value_new_text(oa__buffer_text(&pointer), pointer.length),
        "keyword", keyword, "message", text.bytes);
    return oa_value_append_take(&visit->validation->violations, &violation, err);
}

bool oa__visit_fail(const oa__visit *visit, const char *keyword, const char *message,
                    const oa_value *quoted) {
    oa__validation *validation = visit->validation;
    if (!visit->quiet && validation->status == OA_OK &&
        validation->violation_count++ < OA__SCHEMA_MAX_VIOLATIONS)
        validation->status = list_violation(visit, keyword, message, quoted, validation->err);
    return false;
}

bool oa__visit_continues(const oa__visit *visit, bool valid) {
    return (valid || !visit->quiet) && visit->validation->status == OA_OK;
}

oa__visit oa__visit_inner(const oa__visit *outer, const oa__subschema *subschema) {
    oa__visit inner = *outer;
    inner.outer = outer;
    inner.subschema = subschema;
    inner.member = OA__NOT_FOUND;
    inner.depth++;
    return inner;
}

oa__visit oa__visit_member(const oa__visit *outer, const oa__subschema *subschema, size_t member) {
    oa__visit inner = oa__visit_inner(outer, subschema);
    inner.instance = oa_value_at(outer->instance, member);
    inner.member = member;
    inner.seen = NULL;
    return inner;
}

static bool check_rules(const oa__visit *visit) {
    const oa__subschema *subschema = visit->subschema;
    if (oa_value_kind(subschema->source) == OA_KIND_BOOL)
        return oa_value_bool(subschema->source) ||
               oa__visit_fail(visit, "false", "is not allowed", NULL);
    unsigned kind = OA__KIND_BIT(oa_value_kind(visit->instance));
    bool valid = true;
    for (size_t i = 0; i < subschema->rule_count && oa__visit_continues(visit, valid); i++) {
        const oa__rule *rule = &subschema->rules[i];
        if (rule->keyword->kinds & kind)
            valid &= rule->keyword->check(visit, rule);
    }
    return valid;
}

/* Runs `check` with a record of evaluated members that starts empty. */
static bool with_own_seen(oa__visit *visit, bool (*check)(const oa__visit *)) {
    if (!(OA__KIND_BIT(oa_value_kind(visit->instance)) & (OA__ARRAYS | OA__OBJECTS)))
        return check(visit);
    size_t count = oa_value_count(visit->instance);
    bool *outer_seen = visit->seen;
    OA__AUTO(bool) seen = oa__visit_allocate(visit, count, sizeof *seen);
    if (!seen || !oa__visit_spend(visit, count))
        return false;
    visit->seen = seen;
    bool valid = check(visit);
    visit->seen = outer_seen;
    for (size_t i = 0; outer_seen && (valid || !visit->quiet) && i < count; i++)
        outer_seen[i] |= seen[i];
    return valid;
}

bool oa__visit_run(oa__visit visit) {
    if (!oa__visit_spend(&visit, 1))
        return false;
    if (visit.depth > OA__SCHEMA_MAX_DEPTH) {
        visit.validation->status =
            oa_fail(visit.validation->err, OA_ERR_LIMIT,
                    "validating needs more than %d nested subschemas", OA__SCHEMA_MAX_DEPTH);
        return false;
    }
    return visit.subschema->needs_seen ? with_own_seen(&visit, check_rules) : check_rules(&visit);
}

static bool run_copy(const oa__visit *visit) {
    return oa__visit_run(*visit);
}

bool oa__visit_try(oa__visit visit) {
    visit.quiet = true;
    return visit.seen ? with_own_seen(&visit, run_copy) : oa__visit_run(visit);
}

static void write_violations(oa__buffer *out, const oa__validation *validation) {
    size_t listed = oa_value_count(validation->violations);
    for (size_t i = 0; i < listed; i++) {
        const oa_value *violation = oa_value_at(validation->violations, i);
        const char *pointer = oa_value_string(oa_value_get(violation, "pointer"));
        oa__buffer_format(out, "%s%s: %s", i ? "\n" : "", *pointer ? pointer : "(root)",
                          oa_value_string(oa_value_get(violation, "message")));
    }
    if (validation->violation_count > listed)
        oa__buffer_format(out, "\nand %zu more", validation->violation_count - listed);
}

/* A pointer is made of the instance's keys, so even that stays out of the summary. */
static oa_status report(const oa__validation *validation, oa_error **err) {
    OA__BUFFER(message);
    write_violations(&message, validation);
    OA_TRY(oa__buffer_check(&message, err));
    OA_AUTO(oa_value) fields = oa_value_pack("{s:v}", "violations", validation->violations);
    OA_TRY(oa__made(fields, err));
    const oa_value *first = oa_value_at(validation->violations, 0);
    size_t count = validation->violation_count;
    return oa_fail_with(err, OA_ERR_INVALID,
                        &(oa_error_options){.message = message.bytes, .fields = fields},
                        "%zu violation%s of the schema (%s%s)", count, count == 1 ? "" : "s",
                        oa_value_string(oa_value_get(first, "keyword")), count == 1 ? "" : ", ...");
}

oa_status oa__schema_validate(const oa__schema *schema, const oa_value *instance, oa_error **err) {
    oa__validation validation = {.schema = schema, .steps_left = OA__SCHEMA_MAX_STEPS, .err = err};
    bool valid = oa__visit_run((oa__visit){.validation = &validation,
                                           .subschema = schema->subschemas[0],
                                           .instance = instance ? instance : oa_value_new_null()});
    if (!valid && validation.status == OA_OK)
        validation.status = report(&validation, err);
    oa_value_free(validation.violations);
    return validation.status;
}
