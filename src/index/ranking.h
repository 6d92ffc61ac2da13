/* The two ways to rank passages, which search.c fuses. Each looks in `shards`, a list from
 * oa__shards_list(), and leaves the best in a ranking. */
#ifndef OA_INDEX_RANKING_H
#define OA_INDEX_RANKING_H

#include "index/handle.h"

typedef struct oa__hit {
    int64_t id; /* of a passage */
    double score;
} oa__hit;

typedef struct oa__ranking {
    oa__hit *hits;
    size_t count, capacity;
} oa__ranking;

#define OA__RANKING(name) __attribute__((cleanup(oa__ranking_free))) oa__ranking name = {0}
void oa__ranking_free(oa__ranking *ranking);
OA_CHECKED oa_status oa__ranking_add(oa__ranking *ranking, oa__hit hit, oa_error **err);
/* Adds up the scores of each passage, and keeps the best `count`, best first. Of equal ones, the
 * earliest to be stored is first. */
void oa__ranking_keep(oa__ranking *ranking, size_t count);

OA_CHECKED oa_status oa__rank_by_keywords(oa__passage_store *store, const oa_value *shards,
                                          const oa_value *query, size_t count, oa__ranking *out,
                                          oa_error **err);
/* `vector` has as many dimensions as the shards. */
OA_CHECKED oa_status oa__rank_by_vector(oa_index *index, oa__passage_store *store,
                                        const oa_value *shards, const oa_value *vector,
                                        size_t count, oa__ranking *out, oa_error **err);

#endif
