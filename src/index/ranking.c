/* A list of scored passages, for keywords.c, nearest.c and search.c. It assumes that no score is
 * NaN. */
#include "index/ranking.h"

#include <stdlib.h>

void oa__ranking_free(oa__ranking *ranking) {
    oa__free(ranking->hits);
}

oa_status oa__ranking_add(oa__ranking *ranking, oa__hit hit, oa_error **err) {
    OA_TRY(OA__RESERVE(ranking->hits, ranking->capacity, ranking->count + 1, err));
    ranking->hits[ranking->count++] = hit;
    return OA_OK;
}

static int by_id(const void *left, const void *right) {
    int64_t first = ((const oa__hit *)left)->id;
    int64_t second = ((const oa__hit *)right)->id;
    return (first > second) - (first < second);
}

static int by_score(const void *left, const void *right) {
    double first = ((const oa__hit *)left)->score;
    double second = ((const oa__hit *)right)->score;
    return first > second ? -1 : first < second ? 1 : by_id(left, right);
}

void oa__ranking_keep(oa__ranking *ranking, size_t count) {
    if (ranking->count == 0)
        return;
    oa__hit *hits = ranking->hits;
    qsort(hits, ranking->count, sizeof *hits, by_id);
    size_t distinct = 1;
    for (size_t i = 1; i < ranking->count; i++) {
        if (hits[i].id == hits[distinct - 1].id)
            hits[distinct - 1].score += hits[i].score;
        else
            hits[distinct++] = hits[i];
    }
    qsort(hits, distinct, sizeof *hits, by_score);
    ranking->count = distinct < count ? distinct : count;
}
