/* The commands. Each has a file that defines one cli_command, and a row in the table in main.c. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <openarmature/openarmature.h>

#define CLI_COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum {
    CLI_EXIT_OK = 0,
    CLI_EXIT_FAILED = 1,
    CLI_EXIT_REFUSED = 2,
    CLI_EXIT_PAUSED = 3,
    CLI_EXIT_SIGNALLED = 128 /* plus the signal's number */
};

enum {
    CLI_REQUIRED = 1,
    CLI_REPEATED = 2
};

typedef struct cli_option {
    const char *name;  /* without its dashes */
    const char *value; /* what the help calls its value; NULL if it takes none */
    const char *help;
    unsigned flags;
} cli_option;

typedef struct cli_arguments cli_arguments;

typedef struct cli_command {
    const char *name;
    const char *operands; /* such as "FILE [ID]", where brackets mean optional and dots many */
    const char *summary;
    const char *example;
    const cli_option *options; /* ends with one that has no name */
    /* A failure is printed, and exits with CLI_EXIT_REFUSED unless `*exit_status` was set. */
    oa_status (*run)(const cli_arguments *arguments, int *exit_status, oa_error **err);
} cli_command;

extern const cli_command cli_init_command;
extern const cli_command cli_schema_command;
extern const cli_command cli_run_command;
extern const cli_command cli_resume_command;
extern const cli_command cli_fork_command;
extern const cli_command cli_chat_command;
extern const cli_command cli_show_command;
extern const cli_command cli_batch_command;
extern const cli_command cli_eval_command;
extern const cli_command cli_evals_command;
extern const cli_command cli_diff_command;
extern const cli_command cli_index_command;
extern const cli_command cli_search_command;
extern const cli_command cli_worker_command;
extern const cli_command cli_serve_command;
extern const cli_command cli_mcp_command;
extern const cli_command cli_ui_command;
extern const cli_command cli_runs_command;
extern const cli_command cli_trace_command;
extern const cli_command cli_audit_command;
extern const cli_command cli_sessions_command;
extern const cli_command cli_erase_command;
extern const cli_command cli_prune_command;
extern const cli_command cli_check_command;
extern const cli_command cli_graph_command;

/* For OA_TRY(cli_made(pointer, err)) after a constructor. */
static inline OA_CHECKED oa_status cli_made(const void *pointer, oa_error **err) {
    if (pointer)
        return OA_OK;
    oa_status ignored = oa_fail(err, OA_ERR_NOMEM, "out of memory");
    (void)ignored;
    return OA_ERR_NOMEM;
}

/* A map's entry as text, or NULL. */
static inline const char *cli_text_at(const oa_value *map, const char *key) {
    return oa_value_string(oa_value_get(map, key));
}

/* A map's entry as an integer, or 0. */
static inline int64_t cli_int_at(const oa_value *map, const char *key) {
    return oa_value_int(oa_value_get(map, key));
}

#endif
