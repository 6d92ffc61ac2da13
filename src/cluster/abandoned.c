/* Deletes the stream that a killed command left, since it holds the rows' inputs where `oa erase`
 * cannot reach them. worker.c calls it for each batch that it has seen. A live command holds the
 * batch's lease, and clears up for itself. */
#include "cluster/abandoned.h"

#include "cluster/announcement.h"
#include "graph/durable/lease.h"

static bool is_wanted(const oa__batch_record *saved, const oa__queue_depth *depth) {
    OA_AUTO(oa_value) halt = NULL;
    return depth->left > 0 && !oa__announcement_is_withdrawn(saved) &&
           (oa__halt_read(saved, &halt, NULL) != OA_OK || !halt);
}

bool oa__abandoned_queue_clear(const oa__queue_server *server, const oa__batch_record *saved) {
    oa__queue queue = oa__queue_of(server, saved);
    oa__queue_depth depth = {0};
    oa_status status = oa__queue_measure(&queue, &depth, NULL);
    if (status != OA_OK || is_wanted(saved, &depth))
        return status == OA_ERR_NOT_FOUND;
    OA_AUTO(oa_value) id = oa_value_new_string(saved->id);
    OA__LEASE(lease);
    /* Until the lease was ours, another execution could still replace the stream. */
    return id &&
           oa__lease_take(&lease, saved->store, OA__LEASE_BATCH, id, 0, NULL, NULL) == OA_OK &&
           oa__queue_measure(&queue, &depth, NULL) == OA_OK && !is_wanted(saved, &depth) &&
           oa__announcement_withdraw(saved, NULL) == OA_OK &&
           oa__queue_delete(&queue, NULL) == OA_OK;
}
