/* Finds a filter, test, method or function by name, and runs it with its arguments checked. The
 * parser finds them and evaluate.c runs them. Each is a row of a table in one of the *_builtins.c
 * files. */
#include "template/builtin.h"

#include "base/memory.h"

#include <string.h>

const oa__builtin *oa__builtin_find(oa__builtin_kind kind, const char *name) {
    static const oa__builtin *const tables[] = {
        oa__jinja_text_builtins,      oa__jinja_list_builtins, oa__jinja_value_builtins,
        oa__jinja_retrieval_builtins, oa__jinja_file_builtins, oa__jinja_check_builtins,
        oa__jinja_test_builtins};
    for (size_t i = 0; i < OA__COUNT(tables); i++)
        for (const oa__builtin *row = tables[i]; row->name; row++)
            if ((row->kind & kind) && strcmp(row->name, name) == 0)
                return row;
    return NULL;
}

const oa_value *oa__builtin_argument(const oa__builtin_call *call, size_t index) {
    return oa_value_kind(call->arguments[index]) == OA_KIND_NULL ? NULL : call->arguments[index];
}

int64_t oa__builtin_int(const oa__builtin_call *call, size_t index, int64_t by_default) {
    return oa__builtin_argument(call, index) ? oa_value_int(call->arguments[index]) : by_default;
}

bool oa__builtin_flag(const oa__builtin_call *call, size_t index) {
    return oa__jinja_is_true(call->arguments[index]);
}

/* OA_KIND_NULL if any will do. */
static oa_kind wanted_kind(char letter) {
    switch (letter) {
    case 's':
    case 'S': return OA_KIND_STRING;
    case 'i':
    case 'I': return OA_KIND_INT;
    case 'l':
    case 'L': return OA_KIND_LIST;
    default: return OA_KIND_NULL;
    }
}

static oa_status check_arguments(const oa__builtin_call *call) {
    const oa__builtin *builtin = call->builtin;
    for (size_t i = 0; builtin->types[i]; i++) {
        oa_kind wanted = wanted_kind(builtin->types[i]);
        oa_kind given = oa_value_kind(call->arguments[i]);
        bool left_out = given == OA_KIND_NULL && builtin->types[i] >= 'a';
        if (wanted != OA_KIND_NULL && given != wanted && !left_out)
            return oa__jinja_fail(call->r, "`%s` takes %s for `%s`, not %s", builtin->name,
                                  oa_kind_name(wanted), builtin->parameters[i],
                                  oa_kind_name(given));
    }
    return OA_OK;
}

static oa_status to_text(oa__rendering *r, const oa_value *subject, oa_value **out) {
    if (oa_value_kind(subject) == OA_KIND_STRING)
        return oa__jinja_spend_on(r, subject);
    OA__BUFFER(text);
    OA_TRY(oa__jinja_print(r, &text, subject));
    return oa__buffer_to_value(&text, out, r->err);
}

/* Sets `*converted` if the subject had to change. */
static oa_status prepare(const oa__builtin_call *call, const oa_value *subject,
                         oa_value **converted) {
    const oa__builtin *builtin = call->builtin;
    if (!subject && builtin->subject > OA__SUBJECT_OPTIONAL)
        return oa__jinja_fail(call->r, "an item lacks the attribute");
    if (builtin->subject == OA__SUBJECT_TEXT)
        return to_text(call->r, subject, converted);
    if (builtin->subject == OA__SUBJECT_ITEMS)
        return oa__jinja_items(call->r, subject, converted);
    if ((builtin->subject == OA__SUBJECT_NUMBER && !oa__jinja_is_number(subject)) ||
        (builtin->subject == OA__SUBJECT_MAP && oa_value_kind(subject) != OA_KIND_MAP))
        return oa__jinja_fail(call->r, "`%s` cannot take %s", builtin->name,
                              oa__jinja_type(subject));
    return oa__jinja_spend(call->r, 1);
}

oa_status oa__builtin_run(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    OA_AUTO(oa_value) converted = NULL;
    OA_TRY(check_arguments(call));
    OA_TRY(prepare(call, subject, &converted));
    return call->builtin->run(call, converted ? converted : subject, out);
}
