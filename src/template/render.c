/* Runs a template's statements, and enforces the limits on a rendering's work and size. evaluate.c
 * starts it, and the built-ins charge their work to it. A rendering belongs to one thread. */
#include "template/render.h"

#include "base/format/json.h"
#include "base/memory.h"
#include "base/value/value.h"
#include "document/files.h"

enum {
    BYTES_PER_VALUE = 8
};

oa_status oa__jinja_fail(oa__rendering *r, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    oa_status status =
        oa__jinja_fail_at(r->compiled, r->at->offset, OA_ERR_INVALID, r->err, format, arguments);
    va_end(arguments);
    return status;
}

OA_PRINTF(2, 3) static oa_status exceed(oa__rendering *r, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    oa_status status =
        oa__jinja_fail_at(r->compiled, r->at->offset, OA_ERR_LIMIT, r->err, format, arguments);
    va_end(arguments);
    return status;
}

oa_status oa__jinja_spend(oa__rendering *r, size_t steps) {
    if (steps > r->steps_left)
        return exceed(r, "rendering needs more than %d steps", OA__TEMPLATE_MAX_STEPS);
    r->steps_left -= steps;
    return OA_OK;
}

/* Roughly the bytes of a value written out. It stops counting once it is past `limit`. */
static size_t weigh(const oa_value *value, size_t limit) {
    size_t count = oa_value_count(value);
    if (oa_value_kind(value) == OA_KIND_STRING)
        return BYTES_PER_VALUE + count;
    size_t weight = BYTES_PER_VALUE;
    for (size_t i = 0; i < count && weight <= limit; i++)
        weight += oa_value_count(oa_value_key_at(value, i)) +
                  weigh(oa_value_at(value, i), limit - weight);
    return weight;
}

oa_status oa__jinja_spend_on(oa__rendering *r, const oa_value *value) {
    size_t weight = weigh(value, r->steps_left * OA__JINJA_BYTES_PER_STEP);
    return oa__jinja_spend(r, 1 + (weight / OA__JINJA_BYTES_PER_STEP));
}

static oa_status account(oa__rendering *r, size_t total, size_t added) {
    if (total > OA__TEMPLATE_MAX_OUTPUT_BYTES)
        return exceed(r, "the text is longer than %zu bytes", OA__TEMPLATE_MAX_OUTPUT_BYTES);
    return oa__jinja_spend(r, added / OA__JINJA_BYTES_PER_STEP);
}

oa_status oa__jinja_write(oa__rendering *r, oa__buffer *out, oa__substring text) {
    OA_TRY(account(r, out->length + text.length, text.length));
    oa__buffer_append(out, text.bytes, text.length);
    return oa__buffer_check(out, r->err);
}

oa_status oa__jinja_print(oa__rendering *r, oa__buffer *out, const oa_value *value) {
    /* Its description in a prompt would look like a model that ignores the document. */
    if (oa__is_file(oa_value_kind(value) == OA_KIND_LIST ? oa_value_at(value, 0) : value))
        return oa__jinja_fail(r, "a file is not text: write `| text` or `.name` after it, or make "
                                 "it an item of a list under `user`");
    size_t before = out->length;
    switch (oa_value_kind(value)) {
    case OA_KIND_STRING: return oa__jinja_write(r, out, oa__substring_of(value));
    case OA_KIND_NULL: oa__buffer_append_string(out, "None"); break;
    case OA_KIND_BOOL:
        oa__buffer_append_string(out, oa_value_bool(value) ? "True" : "False");
        break;
    default: oa__json_write(out, value, 0);
    }
    return account(r, out->length, out->length - before);
}

oa_status oa__jinja_give(oa__rendering *r, oa_value *value, oa_value **out) {
    *out = value;
    return oa__made(value, r->err);
}

static oa_status run(oa__rendering *r, const oa__syntax *body, oa__buffer *out);

static oa_status assign(oa__rendering *r, const oa__syntax *statement, const oa_value *value) {
    const oa_value *names = statement->value;
    size_t count = oa_value_count(names);
    if (count == 1)
        return oa_value_put(&r->locals, oa_value_at(names, 0), value, r->err);
    r->at = statement;
    OA_AUTO(oa_value) parts = NULL;
    OA_TRY(oa__jinja_items(r, value, &parts));
    if (oa_value_count(parts) != count)
        return oa__jinja_fail(r, "cannot unpack %zu values into %zu names", oa_value_count(parts),
                              count);
    for (size_t i = 0; i < count; i++)
        OA_TRY(oa_value_put(&r->locals, oa_value_at(names, i), oa_value_at(parts, i), r->err));
    return OA_OK;
}

/* Each turn starts from the names outside the loop. */
static oa_status start_turn(oa__rendering *r, const oa__syntax *loop, const oa_value *outer,
                            const oa_value *item) {
    r->at = loop;
    OA_TRY(oa__jinja_spend(r, 1));
    oa__value_assign(&r->locals, outer);
    return assign(r, loop, item);
}

static oa_status loop_items(oa__rendering *r, const oa__syntax *loop, const oa_value *outer,
                            oa_value **out) {
    OA_AUTO(oa_value) source = NULL;
    OA_AUTO(oa_value) all = NULL;
    OA_TRY(oa__jinja_evaluate(r, loop->operands[0], &source));
    r->at = loop->operands[0];
    OA_TRY(oa__jinja_items(r, source, loop->operands[1] ? &all : out));
    for (size_t i = 0; i < oa_value_count(all); i++) {
        bool keep = false;
        OA_TRY(start_turn(r, loop, outer, oa_value_at(all, i)));
        OA_TRY(oa__jinja_holds(r, loop->operands[1], &keep));
        if (keep)
            OA_TRY(oa_value_append(out, oa_value_at(all, i), r->err));
    }
    return OA_OK;
}

static oa_value *describe_turn(const oa_value *items, size_t index) {
    int64_t done = (int64_t)index;
    int64_t length = (int64_t)oa_value_count(items);
    return oa_value_pack("{s:I, s:I, s:b, s:b, s:I, s:I, s:I, s:v?, s:v?}", "index", done + 1,
                         "index0", done, "first", done == 0, "last", done + 1 == length, "length",
                         length, "revindex", length - done, "revindex0", length - done - 1,
                         "previtem", index ? oa_value_at(items, index - 1) : NULL, "nextitem",
                         oa_value_at(items, index + 1));
}

static oa_status run_for(oa__rendering *r, const oa__syntax *loop, oa__buffer *out) {
    OA_AUTO(oa_value) outer = oa_value_ref(r->locals);
    OA_AUTO(oa_value) items = NULL;
    OA_TRY(loop_items(r, loop, outer, &items));
    for (size_t i = 0; i < oa_value_count(items); i++) {
        OA_TRY(start_turn(r, loop, outer, oa_value_at(items, i)));
        if (loop->uses_loop)
            OA_TRY(oa_value_set_take(&r->locals, "loop", OA_TEMP(describe_turn(items, i)), r->err));
        OA_TRY(run(r, loop->operands[2], out));
    }
    oa__value_assign(&r->locals, outer);
    if (!oa_value_count(items))
        OA_TRY(run(r, loop->operands[3], out));
    oa__value_assign(&r->locals, outer);
    return OA_OK;
}

/* The file is rendered with the names that are set here, and what it sets does not come out. */
static oa_status run_included(oa__rendering *r, const oa__syntax *include, const oa_value *index,
                              oa__buffer *out) {
    oa__rendering inner = *r;
    inner.compiled = r->compiled->outermost->included[oa_value_int(index)];
    inner.locals = include->without_context ? NULL : oa_value_ref(r->locals);
    inner.map_count = include->without_context ? 0 : r->map_count;
    oa_status status = run(&inner, inner.compiled->root->operands[0], out);
    r->steps_left = inner.steps_left;
    oa_value_free(inner.locals);
    return status;
}

static oa_status run_include(oa__rendering *r, const oa__syntax *include, oa__buffer *out) {
    OA_AUTO(oa_value) names = NULL;
    OA_TRY(oa__jinja_evaluate(r, include->operands[0], &names));
    bool is_list = oa_value_kind(names) == OA_KIND_LIST;
    for (size_t i = 0; i < (is_list ? oa_value_count(names) : 1); i++) {
        const oa_value *index =
            oa_value_find(include->value, is_list ? oa_value_at(names, i) : names);
        if (index)
            return run_included(r, include, index, out);
    }
    r->at = include;
    return include->ignores_missing ? OA_OK
                                    : oa__jinja_fail(r, "no file has the name that this gave");
}

static oa_status print_filtered(oa__rendering *r, oa__buffer *out, const oa_value *value) {
    OA_AUTO(oa_value) changed = NULL;
    if (r->filter)
        OA_TRY(r->filter(out, value, &changed, r->err));
    return oa__jinja_print(r, out, changed ? changed : value);
}

static oa_status run_statement(oa__rendering *r, const oa__syntax *statement, oa__buffer *out) {
    OA_AUTO(oa_value) value = NULL;
    bool holds = false;
    switch (statement->kind) {
    case OA__SYNTAX_LITERAL: return oa__jinja_print(r, out, statement->value);
    case OA__SYNTAX_FOR: return run_for(r, statement, out);
    case OA__SYNTAX_INCLUDE: return run_include(r, statement, out);
    case OA__SYNTAX_IF:
        OA_TRY(oa__jinja_holds(r, statement->operands[0], &holds));
        return run(r, statement->operands[holds ? 1 : 2], out);
    case OA__SYNTAX_SET:
        OA_TRY(oa__jinja_evaluate(r, statement->operands[0], &value));
        return assign(r, statement, value);
    default:
        OA_TRY(oa__jinja_evaluate(r, statement->operands[0], &value));
        return print_filtered(r, out, value);
    }
}

static oa_status run(oa__rendering *r, const oa__syntax *body, oa__buffer *out) {
    for (; body; body = body->next) {
        r->at = body;
        OA_TRY(oa__jinja_spend(r, 1));
        OA_TRY(run_statement(r, body, out));
    }
    return OA_OK;
}

oa_status oa__jinja_capture(oa__rendering *r, const oa__syntax *body, oa_value **out) {
    OA_AUTO(oa_value) outer = oa_value_ref(r->locals);
    OA__BUFFER(text);
    oa_status status = run(r, body, &text);
    oa__value_assign(&r->locals, outer);
    return status == OA_OK ? oa__buffer_to_value(&text, out, r->err) : status;
}
