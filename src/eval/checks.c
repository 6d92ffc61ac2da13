/* Computes every check of one run: expressions, judges, commands and the host's functions.
 * scoring.c calls it from many threads. Whatever keeps a check from giving a score from 0 to 1 is
 * that check's error, and scores 0. */
#include "base/error.h"
#include "base/format/json.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "eval/evaluation.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum {
    MAX_NEAR_MISS_BYTES = 1000,
    MAX_QUOTED_BYTES = 500 /* of what a command wrote on standard error */
};

static oa_status run_command(const oa__evaluation *self, const oa__check *check,
                             const oa_value *subject, oa_value **out, oa_error **err) {
    OA__BUFFER(input);
    OA__BUFFER(output);
    oa__json_write(&input, subject, 0);
    oa__buffer_append_byte(&input, '\n');
    OA_TRY(oa__buffer_check(&input, err));
    oa__process_job job = check->program;
    job.input = input.bytes;
    job.cancel = self->batch_options.cancel;
    OA_TRY(oa__process_run(&job, &output, err));
    /* YAML has JSON in it, and also the `True` of Python and the `.5` of bc. */
    oa_status status = oa_value_parse_yaml(oa__buffer_text(&output), output.length, out, err);
    return status ? oa_error_wrap(err, status, "the command printed no score") : OA_OK;
}

static oa_status ask_judge(const oa__evaluation *self, const oa__check *check, oa__graded_run *run,
                           const oa_value *names, oa_value **out, oa_error **err) {
    const oa_value *state = oa_value_get(run->subject, "state");
    OA_AUTO(oa_value) rubric = NULL;
    OA_AUTO(oa_value) input = NULL;
    OA_TRY(oa__templated_render(check->rubric, state, names, &rubric, err));
    OA_TRY(oa__templated_render(check->input, state, names, &input, err));
    return oa__judge_ask(self, check, rubric, input, run, out, err);
}

/* `sides` gets the expected and the actual value, if the expression compares the two. */
static oa_status evaluate(const oa__check *check, const oa_value *state, const oa_value *names,
                          oa_value **out, oa_value **sides, oa_error **err) {
    const oa_value *maps[] = {names, state};
    OA_TRY(oa__templated_render(check->expression, state, names, out, err));
    return oa__template_sides(oa__templated_template(check->expression), OA__CASE_NAME, maps,
                              OA__COUNT(maps), sides, err);
}

static oa_status read_score(const oa_value *given, oa_value **out, oa_error **err) {
    bool is_map = oa_value_kind(given) == OA_KIND_MAP;
    const oa_value *score = is_map ? oa_value_get(given, "score") : given;
    bool is_bool = oa_value_kind(score) == OA_KIND_BOOL;
    double number = is_bool ? oa_value_bool(score) : oa_value_float(score);
    if (!is_bool && !oa__is_number(score))
        return oa_fail(err, OA_ERR_INVALID, "it gave %s, and not true, false or a score",
                       oa_kind_name(oa_value_kind(score ? score : given)));
    if (number < 0 || number > 1)
        return oa_fail(err, OA_ERR_INVALID, "it gave %g, and a score is from 0 to 1", number);
    *out = oa_value_pack("{s:f, s:v?}", "score", number, "reason", oa__field_text(given, "reason"));
    return oa__made(*out, err);
}

/* Appends the text without its case, its spaces and the punctuation at its end. */
static void append_plain(oa__buffer *out, const oa_value *text) {
    char *folded = (char *)utf8proc_NFKC_Casefold((const utf8proc_uint8_t *)oa_value_string(text));
    out->failed |= !folded;
    for (const char *at = folded; at && *at; at++)
        if (!strchr(" \t\r\n", *at) && at[strspn(at, ".!? \t\r\n")])
            oa__buffer_append_byte(out, *at);
    free(folded);
}

/* Such a miss is more often a slip in the table than in the run, and may not be visible. */
static oa_status explain_near_miss(const oa_value *sides, oa_value **entry, oa_error **err) {
    const oa_value *expected = oa_value_at(sides, 0);
    const oa_value *actual = oa_value_at(sides, 1);
    if (!oa_value_string(expected) || !oa_value_string(actual) ||
        oa_value_equal(expected, actual) || oa_value_count(expected) > MAX_NEAR_MISS_BYTES ||
        oa_value_count(actual) > MAX_NEAR_MISS_BYTES)
        return OA_OK;
    OA__BUFFER(left);
    OA__BUFFER(right);
    append_plain(&left, expected);
    append_plain(&right, actual);
    OA_TRY(oa__buffer_check(left.failed ? &left : &right, err));
    if (strcmp(oa__buffer_text(&left), oa__buffer_text(&right)) != 0)
        return OA_OK;
    oa_value *reason = oa_value_new_string(
        "they differ only in case, spaces, final punctuation or how a character is encoded");
    return oa_value_set_take(entry, "reason", &reason, err);
}

/* `index` counts the file's checks, and then the host's. */
static oa_status compute(const oa__evaluation *self, size_t index, oa__graded_run *run,
                         const oa_value *names, oa_value **out, oa_error **err) {
    const oa__check *check = index < self->checks->count ? &self->checks->items[index] : NULL;
    OA_AUTO(oa_value) given = NULL;
    OA_AUTO(oa_value) sides = NULL;
    if (!check) {
        const oa_eval_check *own = &self->options.checks[index - self->checks->count];
        OA_TRY(oa__error_settle(err, own->function(run->subject, own->data, &given, err)));
    } else if (check->expression) {
        OA_TRY(evaluate(check, oa_value_get(run->subject, "state"), names, &given, &sides, err));
    } else {
        OA_TRY(check->rubric ? ask_judge(self, check, run, names, &given, err)
                             : run_command(self, check, run->subject, &given, err));
    }
    OA_TRY(read_score(given, out, err));
    if (!sides)
        return OA_OK;
    OA_TRY(explain_near_miss(sides, out, err));
    OA_TRY(oa_value_set(out, "expected", oa_value_at(sides, 0), err));
    return oa_value_set(out, "actual", oa_value_at(sides, 1), err);
}

/* The error's own message follows, since it is what a person needs to put a command right. */
static oa_value *describe_error(const oa_error *error) {
    OA__BUFFER(text);
    const oa_value *message = oa_error_message(error);
    size_t length = oa_value_count(message);
    oa__buffer_append_string(&text, oa_error_summary(error));
    if (length > 0) {
        const char *bytes = oa_value_string(message);
        size_t start = length > MAX_QUOTED_BYTES ? length - MAX_QUOTED_BYTES : 0;
        start = oa__utf8_floor(bytes, length, start);
        oa__buffer_append_string(&text, start ? ": ..." : ": ");
        oa__buffer_append(&text, bytes + start, length - start - (bytes[length - 1] == '\n'));
    }
    return oa_value_pack("{s:f, s:t}", "score", 0.0, "error", oa__buffer_value(&text));
}

static bool stops_everything(const oa__evaluation *self, const oa_error *error) {
    return oa_error_status(error) == OA_ERR_NOMEM || oa__pause_for(error) != OA__PAUSE_NONE ||
           oa_cancel_check(self->batch_options.cancel, NULL) != OA_OK;
}

static oa_status score(const oa__evaluation *self, size_t index, oa__graded_run *run,
                       const oa_value *names, oa_value **out, oa_error **err) {
    if (oa__field_is(oa_value_get(run->subject, OA__RUN_NAME), "status", "failed"))
        return oa__made(*out = oa_value_pack("{s:f}", "score", 0.0), err);
    OA_AUTO(oa_error) failure = NULL;
    if (compute(self, index, run, names, out, &failure) == OA_OK)
        return OA_OK;
    oa_value_free(OA_MOVE(*out));
    if (stops_everything(self, failure))
        return oa__fail_again(err, failure);
    return oa__made(*out = describe_error(failure), err);
}

oa_status oa__checks_score(const oa__evaluation *self, oa__graded_run *run, oa_value **out,
                           oa_error **err) {
    OA_AUTO(oa_value) names = oa_value_ref(run->subject);
    oa__map_drop(&names, "state");
    if (oa_value_get(oa_value_get(run->subject, "state"), OA__META_NAME))
        oa__map_drop(&names, OA__META_NAME);
    OA_TRY(oa__made(names, err));
    *out = oa_value_new_map();
    for (size_t i = 0; i < oa_value_count(self->definitions); i++) {
        OA_AUTO(oa_value) entry = NULL;
        OA_TRY(score(self, i, run, names, &entry, err));
        OA_TRY(oa_value_put(out, oa_value_key_at(self->definitions, i), entry, err));
    }
    return OA_OK;
}
