/* The entry point of `oa`: finds the command, checks its arguments, runs it, and turns its failure
 * into a message and an exit status. Settings of the whole process are made here, never in the
 * library. */
#include "options/arguments.h"
#include "options/calls.h"
#include "terminal/terminal.h"

#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

/* In the order of `oa --help`, which begins with what a newcomer needs first. */
static const cli_command *const commands[] = {
    &cli_init_command,   &cli_run_command,   &cli_show_command,     &cli_fork_command,
    &cli_resume_command, &cli_chat_command,  &cli_batch_command,    &cli_eval_command,
    &cli_diff_command,   &cli_evals_command, &cli_index_command,    &cli_search_command,
    &cli_ui_command,     &cli_serve_command, &cli_mcp_command,      &cli_worker_command,
    &cli_runs_command,   &cli_trace_command, &cli_sessions_command, &cli_prune_command,
    &cli_erase_command,  &cli_check_command, &cli_graph_command,    &cli_audit_command,
    &cli_schema_command,
};

static void print_overview(FILE *stream) {
    fputs("Run LLM pipelines and agents from YAML files.\n\nUsage: oa COMMAND [ARGUMENTS]\n\n"
          "Commands:\n",
          stream);
    for (size_t i = 0; i < CLI_COUNT(commands); i++)
        fprintf(stream, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fprintf(stream,
            "\nExample:\n  %s\n\n`oa COMMAND --help` describes one command, and `oa --version` "
            "prints the version.\n",
            cli_run_command.example);
}

static const cli_command *find_command(const char *name) {
    for (size_t i = 0; i < CLI_COUNT(commands); i++)
        if (!strcmp(commands[i]->name, name))
            return commands[i];
    return NULL;
}

static int run_command(const cli_command *command, char **words) {
    cli_arguments arguments = {command, words};
    OA_AUTO(oa_error) err = NULL;
    if (cli_arguments_check(&arguments, &err) != OA_OK) {
        cli_say("oa %s: %s; see `oa %s --help`", command->name, oa_error_summary(err),
                command->name);
        return CLI_EXIT_REFUSED;
    }
    if (arguments.wants_help) {
        cli_print_help(command, stdout);
        return CLI_EXIT_OK;
    }
    int exit_status = CLI_EXIT_OK;
    cli_show_warnings();
    if (command->run(&arguments, &exit_status, &err) == OA_OK)
        return exit_status;
    cli_report(err);
    return exit_status ? exit_status : CLI_EXIT_REFUSED;
}

static int refuse_unknown(const char *name) {
    size_t i = 0;
    while (i < CLI_COUNT(commands) && !cli_is_typo(name, strlen(name), commands[i]->name))
        i++;
    if (i < CLI_COUNT(commands))
        cli_say("oa: there is no command \"%.80s\"; did you mean \"%s\"?", name, commands[i]->name);
    else
        cli_say("oa: there is no command \"%.80s\"; see `oa --help`", name);
    return CLI_EXIT_REFUSED;
}

static int dispatch(char **words) {
    if (!words[0]) {
        print_overview(stderr);
        return CLI_EXIT_REFUSED;
    }
    if (find_command(words[0]))
        return run_command(find_command(words[0]), words + 1);
    if (!strcmp(words[0], "--version")) {
        printf("oa %s (OpenArmature specification %s)\n", oa_version(), OA_SPEC_VERSION);
        return CLI_EXIT_OK;
    }
    if (strcmp(words[0], "--help") != 0 && strcmp(words[0], "-h") != 0 &&
        strcmp(words[0], "help") != 0)
        return refuse_unknown(words[0]);
    if (words[1] && find_command(words[1]))
        cli_print_help(find_command(words[1]), stdout);
    else
        print_overview(stdout);
    return CLI_EXIT_OK;
}

/* Each model call in flight has a socket, and the usual soft limit is only 1,024. */
static void allow_all_files(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

/* glibc gives threads up to eight arenas a processor, and each reserves 64 MiB of address space
 * that it may never use. Under `ulimit -v` they would leave none for a large reply. */
static void fit_arenas_to_address_space(void) {
    enum {
        BYTES_FOR_EACH = 1 << 30,
        USUAL_FOR_A_PROCESSOR = 8
    };
    struct rlimit space;
    if (getrlimit(RLIMIT_AS, &space) != 0)
        return;
    rlim_t arenas = 1 + space.rlim_cur / BYTES_FOR_EACH;
    if (arenas < USUAL_FOR_A_PROCESSOR * (rlim_t)get_nprocs())
        mallopt(M_ARENA_MAX, (int)arenas);
}

/* Since Linux 6.17 a process has a futex table of its own, sized by the number of processors, and
 * each wake-up walks a whole bucket. With thousands of waiting threads that takes a third of all
 * CPU time. Asking for no slots selects the system's larger table, which older kernels always use.
 */
static void use_system_futex_table(void) {
    enum {
        FUTEX_HASH = 78, /* as in <linux/prctl.h> of those versions */
        SET_SLOTS = 1
    };
    prctl(FUTEX_HASH, SET_SLOTS, 0, 0, 0);
}

int main(int count, char **words) {
    allow_all_files();
    fit_arenas_to_address_space();
    use_system_futex_table();
    (void)signal(SIGXFSZ, SIG_IGN); /* so that a full quota is an error to report */
    setvbuf(stderr, NULL, _IOLBF, 0);
    int exit_status = dispatch(words + (count > 0));
    OA_AUTO(oa_error) unsaved = NULL;
    if (exit_status == CLI_EXIT_REFUSED) /* so it is no news that nothing was recorded */
        oa_set_log_handler(NULL, NULL);
    if (cli_finish_recording(&unsaved)) {
        cli_report(unsaved);
        exit_status = CLI_EXIT_FAILED;
    }
    if (fflush(stdout) == 0 && !ferror(stdout))
        return exit_status;
    cli_say("oa: cannot write to standard output");
    return exit_status ? exit_status : CLI_EXIT_FAILED;
}
