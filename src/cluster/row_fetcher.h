/* Takes rows from a queue for a worker's threads, and extends the lease of each until it is given
 * back. Threads: synchronised. */
#ifndef OA_CLUSTER_ROW_FETCHER_H
#define OA_CLUSTER_ROW_FETCHER_H

#include "cluster/jetstream.h"

#include <sys/queue.h>

typedef struct oa__row_fetcher oa__row_fetcher;

typedef struct oa__row_delivery {
    natsMsg *message;
    uint64_t number; /* 1 the first time that the row is delivered */
    LIST_ENTRY(oa__row_delivery) link;
} oa__row_delivery;

typedef enum oa__row_answer {
    OA__ANSWER_NOTHING, /* the row comes again if its lease ends */
    OA__ANSWER_DONE,
    OA__ANSWER_PASS_ON /* the row comes again at once */
} oa__row_answer;

/* Nothing more is taken once `closing` is cancelled. */
OA_CHECKED oa_status oa__row_fetcher_open(const oa__queue *queue, uint64_t lease_ms,
                                          const oa_cancel *closing, oa__row_fetcher **out,
                                          oa_error **err);
void oa__row_fetcher_free(oa__row_fetcher *fetcher);
OA_DEFINE_AUTO(oa__row_fetcher);

/* Waits for a row, and is false if the fetcher closes first. `delivery` must not move until it is
 * given back. */
bool oa__row_fetcher_take(oa__row_fetcher *fetcher, oa__row_delivery *delivery);
void oa__row_fetcher_answer(oa__row_fetcher *fetcher, oa__row_delivery *delivery,
                            oa__row_answer answer);

#endif
