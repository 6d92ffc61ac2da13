/* oa_eval_rank(): marks each evaluation that another beats on quality, cost and time together.
 * Hosts and `oa eval --vary` call it, with evaluations of the same cases and checks. */
#include "base/value/builders.h"
#include "eval/statistics.h"

#include <openarmature/eval.h>

#include <math.h>

/* Times that are this close are a tie, or chance would decide between equal variants. */
#define TIED_SHARE 0.1
#define TIED_SECONDS 0.05

typedef struct standing {
    bool is_ahead, is_behind;
} standing;

static void weigh(standing *self, double lead, double tie) {
    self->is_ahead |= lead > tie;
    self->is_behind |= lead < -tie;
}

static const oa_value *figure(const oa_value *evaluation, const char *group, const char *key) {
    return oa__field(oa_value_get(evaluation, group), key);
}

static bool beats(const oa_value *one, const oa_value *other) {
    standing result = {0};
    const oa_value *checks = oa_value_get(other, "checks");
    for (size_t i = 0; oa_value_key_at(checks, i); i++) {
        const oa_value *own =
            oa_value_find(oa_value_get(one, "checks"), oa_value_key_at(checks, i));
        weigh(&result,
              oa_value_float(oa_value_get(own, "mean")) -
                  oa_value_float(oa_value_get(oa_value_at(checks, i), "mean")),
              OA__SAME_SCORE);
    }
    /* Runs that fail are quick and cheap. */
    weigh(&result,
          oa_value_float(figure(other, "runs", "failed")) -
              oa_value_float(figure(one, "runs", "failed")),
          0);
    const oa_value *cost = figure(one, "uncached_usage", "cost");
    const oa_value *other_cost = figure(other, "uncached_usage", "cost");
    if (!cost != !other_cost) /* the one that has no price may be the dearer */
        return false;
    weigh(&result, oa_value_float(other_cost) - oa_value_float(cost), OA__SAME_SCORE);
    double seconds = oa_value_float(figure(one, "seconds", "median"));
    double other_seconds = oa_value_float(figure(other, "seconds", "median"));
    weigh(&result, other_seconds - seconds,
          fmax(TIED_SECONDS, TIED_SHARE * fmax(seconds, other_seconds)));
    return result.is_ahead && !result.is_behind;
}

oa_status oa_eval_rank(oa_value **evaluations, oa_error **err) {
    OA_AUTO(oa_value) marked = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(*evaluations); i++) {
        OA_AUTO(oa_value) own = oa_value_ref(oa_value_at(*evaluations, i));
        const oa_value *winner = NULL;
        for (size_t j = 0; j < oa_value_count(*evaluations); j++) {
            const oa_value *other = oa_value_at(*evaluations, j);
            if (beats(other, own) && (!winner || beats(other, winner)))
                winner = other;
        }
        OA_TRY(oa_value_set_take(&own, "beaten_by",
                                 OA_TEMP(oa_value_pack("v", oa_value_get(winner, "name"))), err));
        OA_TRY(oa_value_append(&marked, own, err));
    }
    oa__value_assign(evaluations, marked);
    return OA_OK;
}
