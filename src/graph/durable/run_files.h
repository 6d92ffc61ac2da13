/* How a run's table of files (document/files.h) outlasts its process.
 *
 * | what | where | goes with |
 * |---|---|---|
 * | each file's source, without bytes | the record's `files`: `{HASH: {path} or {run}}` | the run |
 * | the bytes of a `data:` URL | a document of that `run` | that run |
 * | the files that a session's fields hold, with such bytes | the session's `files` | the session |
 */
#ifndef OA_GRAPH_DURABLE_RUN_FILES_H
#define OA_GRAPH_DURABLE_RUN_FILES_H

#include "document/files.h"

#include <openarmature/store.h>

/* Adds the files of a stored run. Bytes that the store has lost are missed only when they are used.
 */
OA_CHECKED oa_status oa__run_files_load(oa__files *files, oa_store *store, const oa_value *record,
                                        oa_error **err);
/* The same for the run that a fork is made from. The fork will keep copies of its own. */
OA_CHECKED oa_status oa__run_files_load_copies(oa__files *files, oa_store *store, const char *id,
                                               oa_error **err);
/* Adds those of a session's record, which may be NULL. */
OA_CHECKED oa_status oa__run_files_load_session(oa__files *files, const oa_value *session,
                                                oa_error **err);

/* Gives the record's `files`, or NULL. */
OA_CHECKED oa_status oa__run_files_list(const oa__files *files, const oa_value *run_id,
                                        oa_value **out, oa_error **err);
/* Saves the run's claim. A SQL store takes the bytes that no run has yet in the same commit, as
 * documents of this one, so a crash leaves both or neither. */
OA_CHECKED oa_status oa__run_files_claim(const oa__files *files, oa_store *store,
                                         const oa_value *record, oa_error **err);
/* Gives those bytes to any other store. */
OA_CHECKED oa_status oa__run_files_save(const oa__files *files, oa_store *store,
                                        const oa_value *run_id, oa_error **err);
/* Sets a session's `files` to those that its `state` holds. */
OA_CHECKED oa_status oa__run_files_save_session(const oa__files *files, const oa_value *run_id,
                                                oa_value **session, oa_error **err);

#endif
