/* Takes rows from a queue for a worker's threads, and extends the lease of each until it is given
 * back. Threads: synchronised. */
#ifndef CLI_QUEUE_INTAKE_H
#define CLI_QUEUE_INTAKE_H

#include "jetstream.h"

#include <sys/queue.h>

typedef struct row_intake row_intake;

typedef struct row_delivery {
    natsMsg *message;
    uint64_t number; /* 1 the first time that the row is delivered */
    LIST_ENTRY(row_delivery) link;
} row_delivery;

typedef enum row_answer {
    ANSWER_NOTHING, /* the row comes again if its lease ends */
    ANSWER_DONE,
    ANSWER_PASS_ON /* the row comes again at once */
} row_answer;

/* Nothing more is taken once `closing` is cancelled. */
OA_CHECKED oa_status intake_open(const row_queue *queue, uint64_t lease_ms,
                                 const oa_cancel *closing, row_intake **out, oa_error **err);
void row_intake_free(row_intake *intake);
OA_DEFINE_AUTO(row_intake);

/* Waits for a row, and is false if the intake closes first. `delivery` must not move until it is
 * given back. */
bool intake_take(row_intake *intake, row_delivery *delivery);
void intake_give_back(row_intake *intake, row_delivery *delivery, row_answer answer);

#endif
