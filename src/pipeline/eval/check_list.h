/* The `checks` of a pipeline file, loaded for src/eval to compute. Everything here is immutable,
 * and lasts as long as the pipeline. */
#ifndef OA_PIPELINE_EVAL_CHECK_LIST_H
#define OA_PIPELINE_EVAL_CHECK_LIST_H

#include "base/process.h"
#include "pipeline/models.h"
#include "pipeline/templated.h"

/* The names under which a check sees a case's columns and the facts of its run. */
#define OA__CASE_NAME "case"
#define OA__RUN_NAME "run"

/* It has an `expression`, a `rubric` or a `program.command`. */
typedef struct oa__check {
    const oa_value *name;
    const oa_value *definition; /* a hash, which tells two versions of a check apart */
    const oa__templated *expression;
    const oa__templated *input, *rubric;
    const oa__model *judge;         /* NULL unless the judges were opened */
    const oa_value *judge_identity; /* what its verdicts depend on; NULL if that is not known */
    oa__process_job program;        /* without its input */
} oa__check;

typedef struct oa__check_list {
    oa__check *items;
    size_t count;
    oa_value *columns;      /* for each key of `case` that checks name, whether one needs it */
    bool reads_all_columns; /* some check may read any */
    oa_value *tool_files;   /* a list of the paths that the tools' commands may name */
    const struct oa__tool_source *tools; /* for each of the pipeline's `tools` */
} oa__check_list;

/* Call it once the pipeline is described, since no run's result depends on what checks read. */
OA_CHECKED oa_status oa__load_checks(oa__loader *loader, const oa__check_list **out,
                                     oa_error **err);

/* Refuses any of a list of names that is no tool's. For one that the file does not have, it asks
 * the MCP servers, and accepts it if one cannot be asked. */
OA_CHECKED oa_status oa__check_tool_names(const oa_pipeline *pipeline, const oa_value *names,
                                          const oa_cancel *cancel, oa_error **err);

/* pipeline.c */

const oa__check_list *oa__pipeline_checks(const oa_pipeline *pipeline);
/* oa_pipeline_load(), which also opens the judges' models. Only an evaluation needs their keys and
 * their prices. */
OA_CHECKED oa_status oa__pipeline_load_with_judges(const char *path,
                                                   const oa_pipeline_options *options,
                                                   oa_pipeline **out, oa_error **err);

#endif
