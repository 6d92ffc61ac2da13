/* Validates a value against a compiled schema, within a limit on work, and says where it fails.
 * Tools, structured output and signals call it. Each call has its own state, so threads can share a
 * schema. */
#include "schema/visit.h"

#include "base/format/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/value/value.h"

#include <string.h>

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

/* Says whether `key` is new to this validation, and notes it. */
static bool is_new(oa__validation *validation, const oa__buffer *key) {
    OA_AUTO(oa_value) text = NULL;
    validation->status = oa__buffer_to_value(key, &text, validation->err);
    if (validation->status != OA_OK || oa_value_find(validation->reported, text))
        return false;
    validation->status =
        oa_value_put(&validation->reported, text, oa_value_new_null(), validation->err);
    return validation->status == OA_OK;
}

bool oa__visit_is_first_report(const oa__visit *visit, const oa__rule *rule) {
    if (visit->quiet || !oa__visit_spend(visit, visit->depth))
        return false;
    OA__BUFFER(key);
    oa__buffer_format(&key, "%p", (const void *)rule);
    write_pointer(&key, visit);
    return is_new(visit->validation, &key);
}

/* The URI fragment form of a JSON Pointer (RFC 6901 §6). */
static void write_fragment(oa__buffer *out, const oa__buffer *pointer) {
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
                                "-._~!$&'()*+,;=:@/?";
    oa__buffer_append_byte(out, '#');
    for (size_t i = 0; i < pointer->length; i++) {
        if (memchr(plain, pointer->bytes[i], sizeof plain - 1))
            oa__buffer_append_byte(out, pointer->bytes[i]);
        else
            oa__buffer_format(out, "%%%02X", (unsigned char)pointer->bytes[i]);
    }
}

typedef struct violation {
    const char *keyword, *message;
    const oa_value *quoted;
    const oa_value *missing; /* the name of the property that it is about, if that is absent */
} violation;

/* Members of a union often fail alike, and such a violation is listed once. */
static oa_status list_violation(const oa__visit *visit, violation found, oa_error **err) {
    oa__validation *validation = visit->validation;
    OA__BUFFER(pointer);
    OA__BUFFER(text);
    OA__BUFFER(line);
    write_pointer(&pointer, visit);
    if (found.missing)
        oa__pointer_append(&pointer, oa_value_string(found.missing), oa_value_count(found.missing));
    oa__buffer_append_string(&text, found.message);
    if (found.quoted) {
        oa__buffer_append_byte(&text, ' ');
        oa__json_write(&text, found.quoted, 0);
    }
    if (text.length > MAX_QUOTED_BYTES) {
        oa__buffer_truncate(&text, oa__utf8_floor(text.bytes, text.length, MAX_QUOTED_BYTES));
        oa__buffer_append_string(&text, "...");
    }
    OA_TRY(oa__buffer_check(&pointer, err));
    OA_TRY(oa__buffer_check(&text, err));
    write_fragment(&line, &pointer);
    oa__buffer_format(&line, ": %s (%s)", text.bytes, found.keyword);
    if (!is_new(validation, &line))
        return validation->status;
    oa__buffer_format(&validation->lines, "%s%s", validation->violation_count++ ? "\n" : "",
                      line.bytes);
    oa_value *entry = oa_value_pack("{s:t, s:s, s:s}", "pointer",
                                    oa_value_new_text(oa__buffer_text(&pointer), pointer.length),
                                    "keyword", found.keyword, "message", text.bytes);
    return oa_value_append_take(&validation->violations, &entry, err);
}

static bool fail(const oa__visit *visit, violation found) {
    oa__validation *validation = visit->validation;
    if (visit->quiet || validation->status != OA_OK)
        return false;
    if (validation->violation_count < OA__SCHEMA_MAX_VIOLATIONS)
        validation->status = list_violation(visit, found, validation->err);
    else
        validation->violation_count++;
    return false;
}

bool oa__visit_fail(const oa__visit *visit, const char *keyword, const char *message,
                    const oa_value *quoted) {
    return fail(visit, (violation){keyword, message, quoted, NULL});
}

bool oa__visit_fail_missing(const oa__visit *visit, const char *keyword, const oa_value *name) {
    return fail(visit, (violation){keyword, "is missing", NULL, name});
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

/* A pointer is made of the instance's keys, so even that stays out of the summary. */
static oa_status report(oa__validation *validation, oa_error **err) {
    oa__buffer *lines = &validation->lines;
    size_t unlisted = validation->violation_count - oa_value_count(validation->violations);
    if (unlisted > 0)
        oa__buffer_format(lines, "\nand %zu more", unlisted);
    OA_TRY(oa__buffer_check(lines, err));
    OA_AUTO(oa_value) fields = oa_value_pack("{s:v}", "violations", validation->violations);
    OA_TRY(oa__made(fields, err));
    const oa_value *first = oa_value_at(validation->violations, 0);
    size_t count = validation->violation_count;
    return oa_fail_with(err, OA_ERR_INVALID,
                        &(oa_error_options){.message = lines->bytes, .fields = fields},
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
    oa_value_free(validation.reported);
    oa__buffer_free(&validation.lines);
    return validation.status;
}
