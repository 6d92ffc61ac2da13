/* A dry run loads the file with stand-ins for all that reaches outside: models, tools, the host's
 * functions and Langfuse's prompts. The first that is reached notes its request and ends the run.
 * Whatever adds such a thing to pipeline files checks the loader's `dry_run`. */
#ifndef OA_PIPELINE_DRY_RUN_H
#define OA_PIPELINE_DRY_RUN_H

#include "pipeline/loader.h"
#include "provider/layer.h"

/* Threads: synchronised. */
typedef struct oa__dry_run oa__dry_run;

/* Takes `request`, a map, keeps it if it is the first, and cancels the run. It always fails. */
OA_CHECKED oa_status oa__dry_run_stop(oa__dry_run *dry_run, oa_value *request, oa_error **err);

/* The store that the caller gave, which is only to be read, or NULL. */
oa_store *oa__dry_run_store(const oa__dry_run *dry_run);

/* Replaces `*chain`, the model `name`, with one that stops the run. */
OA_CHECKED oa_status oa__dry_run_wrap_model(oa__loader *loader, const oa_value *name, bool is_wire,
                                            oa__model_layer **chain, oa_error **err);
/* Notes an MCP server whose tools the agent `node` is not offered, as only the server knows them.
 */
OA_CHECKED oa_status oa__dry_run_leave_out(oa__dry_run *dry_run, const char *node,
                                           const oa_value *tool, oa_error **err);

/* pipeline.c: oa_pipeline_load() for a dry run, which may be NULL. */
OA_CHECKED oa_status oa__pipeline_load(const char *path, const oa_pipeline_options *options,
                                       oa__dry_run *dry_run, oa_pipeline **out, oa_error **err);

#endif
