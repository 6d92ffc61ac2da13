/* Options that several commands have, most of whose values are JSON or KEY=TEXT. */
#ifndef CLI_INPUTS_H
#define CLI_INPUTS_H

#include "options/arguments.h"

#define CLI_MAX_JSON_BYTES ((size_t)64 << 20)

/* clang-format off */
#define CLI_META_OPTIONS \
    {"meta", "KEY=TEXT", "Metadata for every span and for the stored run", CLI_REPEATED}, \
    {"meta-json", "JSON", "The same as an object, for numbers, booleans and lists"}
#define CLI_WHERE_OPTION {"where", "KEY=TEXT", "Only the runs with this metadata", CLI_REPEATED}
#define CLI_OVERRIDE_OPTION \
    {"override", "KEY.PATH=VALUE", "Replace a value of the file, such as models.main.model", CLI_REPEATED}
#define CLI_CONCURRENCY_OPTION {"concurrency", "N", "How many rows run at once (default: 8)"}
/* clang-format on */

/* Reads an object given as JSON, as @PATH, or as - for standard input. NULL if it was not given. */
OA_CHECKED oa_status cli_read_object(const cli_arguments *arguments, const char *option,
                                     oa_value **out, oa_error **err);
OA_CHECKED oa_status cli_read_json_file(const char *path, oa_value **out, oa_error **err);
OA_CHECKED oa_status cli_read_yaml_file(const char *path, oa_value **out, oa_error **err);
/* Adds each KEY=TEXT of a repeated option to the map in `*map`, which may hold NULL. */
OA_CHECKED oa_status cli_read_pairs(const cli_arguments *arguments, const char *option,
                                    oa_value **map, oa_error **err);
/* Reads and checks CLI_META_OPTIONS. NULL if there is none. */
OA_CHECKED oa_status cli_read_metadata(const cli_arguments *arguments, oa_value **out,
                                       oa_error **err);
/* Reads CLI_OVERRIDE_OPTION, for oa_pipeline_options. NULL if there is none. */
OA_CHECKED oa_status cli_read_overrides(const cli_arguments *arguments, oa_value **out,
                                        oa_error **err);

/* Reads CLI_CONCURRENCY_OPTION. If it was not given, `*out` stays as it was. */
OA_CHECKED oa_status cli_read_concurrency(const cli_arguments *arguments, uint64_t *out,
                                          oa_error **err);

#endif
