/* Clears up after a batch's command that was killed. */
#ifndef OA_CLUSTER_ABANDONED_H
#define OA_CLUSTER_ABANDONED_H

#include "cluster/jetstream.h"

/* Deletes this execution's stream and its announcement, if no worker has a use for them and no
 * command has the batch. Returns whether the stream is gone; if not, ask again later. */
bool oa__abandoned_queue_clear(const oa__queue_server *server, const oa__batch_record *saved);

#endif
