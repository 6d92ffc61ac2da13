/* The store that --store, OA_STORE or the default names. */
#ifndef CLI_STORES_H
#define CLI_STORES_H

#include "options/arguments.h"

/* clang-format off */
#define CLI_STORE_OPTION \
    {"store", "LOCATION", "A path, a postgresql:// URL or none (default: $OA_STORE, or .oa/store.db)"}
/* clang-format on */

/* What --store or OA_STORE says, or NULL. It may hold a password. */
const char *cli_named_store(const cli_arguments *arguments);
bool cli_wants_no_store(const cli_arguments *arguments);
/* The path of a store that is a file, which need not exist yet, or else NULL. */
const char *cli_store_file(const cli_arguments *arguments);
/* The store in words that hold no password. NULL for "none". */
const char *cli_store_name(const cli_arguments *arguments);

/* Opens a store that exists, and makes none. The default one may be missing, and is then NULL.
 * A dry run does not upgrade it. */
OA_CHECKED oa_status cli_open_existing_store(const cli_arguments *arguments, oa_store **out,
                                             oa_error **err);

/* The same, but one that opening would upgrade is refused. */
OA_CHECKED oa_status cli_open_store_unchanged(const cli_arguments *arguments, oa_store **out,
                                              oa_error **err);

/* As the first, but an empty one stands in for one that is missing, so that a search of it says how
 * to build the index. */
OA_CHECKED oa_status cli_open_store_to_search(const cli_arguments *arguments, oa_store **out,
                                              oa_error **err);

/* Loads a run from such a store, or says why there is none.
 * @param id NULL for the run that began last. */
OA_CHECKED oa_status cli_load_run(oa_store *store, const char *id, oa_value **record,
                                  oa_error **err);

/* Opens the store for the file that is the first operand. One that does not exist is made only if
 * the file loads under `options`. NULL for "none". */
OA_CHECKED oa_status cli_open_pipeline_store(const cli_arguments *arguments,
                                             oa_pipeline_options options, oa_store **out,
                                             oa_error **err);

/* Loads the file that is the first operand, with the store, which is made if need be.
 * oa_graph_checkpointer() then gives the store, or NULL for "none". */
OA_CHECKED oa_status cli_load_pipeline(const cli_arguments *arguments, oa_pipeline_options options,
                                       oa_pipeline **out, oa_error **err);

#endif
