/* The command: runs the cases, prints the summary and holds the list of passing cases. */
#include "core.h"

#include <getopt.h>
#include <stdlib.h>

static const char usage[] =
    "usage: conformance [OPTION...] SPEC [FILTER...]\n"
    "Runs the fixtures under SPEC whose ids (capability/file/case) hold one of the FILTER globs.\n"
    "  --store memory|sqlite  the store behind checkpointers and sessions\n"
    "  --repeat N             a case passes only if it does so N times in a row\n"
    "  --timeout SECONDS      for one case (60)\n"
    "  --self-test N|all      alter N expected values of each passing case: each must fail it\n"
    "  --hold                 fail only for cases that passing.txt or an exception names\n"
    "  --record               add the cases that pass to passing.txt\n"
    "  --quiet                do not say why cases fail\n";

#define PASSING_FILE CONFORMANCE_DIR "/passing.txt"
#define MAX_CAPABILITIES 64

typedef enum ending {
    PASSED,
    FAILED,
    SKIPPED
} ending;

static struct {
    settings run;
    size_t repeat, alterations;
    bool hold, record, quiet;
} options = {.run.timeout_s = 60, .repeat = 1};

static struct {
    struct row {
        const char *capability;
        size_t cases[3], unrepaired;
    } rows[MAX_CAPABILITIES];
    size_t row_count, cases[3], wordings[3], checked, restated, altered, survivors, broken;
    size_t inapplicable;
    const oa_value *passed; /* a map whose keys are ids */
} totals;

static size_t positive(const char *text) {
    char *end = NULL;
    long number = strtol(text, &end, 10);
    if (*end || number <= 0)
        give_up(NULL, "\"%s\" is not a positive number", text);
    return (size_t)number;
}

static void parse_options(int argc, char **argv) {
    static const struct option known[] = {
        {"store", required_argument, NULL, 's'},   {"repeat", required_argument, NULL, 'n'},
        {"timeout", required_argument, NULL, 't'}, {"self-test", required_argument, NULL, 'a'},
        {"hold", no_argument, NULL, 'h'},          {"record", no_argument, NULL, 'r'},
        {"quiet", no_argument, NULL, 'q'},         {0}};
    for (int letter; (letter = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        switch (letter) {
        case 'n': options.repeat = positive(optarg); break;
        case 't': options.run.timeout_s = (unsigned)positive(optarg); break;
        case 'a': options.alterations = same(optarg, "all") ? SIZE_MAX : positive(optarg); break;
        case 'h': options.hold = true; break;
        case 'r': options.record = true; break;
        case 'q': options.quiet = true; break;
        case 's':
            options.run.sqlite = same(optarg, "sqlite");
            if (!options.run.sqlite && !same(optarg, "memory"))
                give_up(NULL, "--store takes memory or sqlite");
            break;
        default: give_up(NULL, "%s", usage);
        }
    }
    if (optind == argc)
        give_up(NULL, "%s", usage);
}

static ending report_failure(const corpus_case *item, const char *why) {
    printf("FAIL %s\n", item->id);
    while (*why && !options.quiet) {
        int length = (int)strcspn(why, "\n");
        printf("    %.*s\n", length, why);
        why += length + (why[length] == '\n');
    }
    return FAILED;
}

static ending run(const corpus_case *item) {
    if (item->problem)
        return report_failure(item, item->problem);
    if (!item->applies)
        return SKIPPED;
    if (item->waived && run_isolated(item, item->spec, &options.run).passed)
        return report_failure(item, "passes as written, so its exception must go");
    const corpus_case *chosen = item->waived ? item->waived : item;
    verdict result = {0};
    for (size_t i = 0; i < options.repeat; i++) {
        result = run_isolated(chosen, chosen->spec, &options.run);
        if (!result.passed)
            return report_failure(item, result.report);
    }
    totals.checked += result.checked;
    totals.restated += result.restated;
    if (options.alterations)
        totals.survivors += self_test(chosen, &options.run, options.alterations, &totals.altered);
    return item->waived ? SKIPPED : PASSED;
}

static void tally(const corpus_case *item, ending end) {
    size_t row = 0;
    while (row < totals.row_count && !same(totals.rows[row].capability, item->capability))
        row++;
    if (row == MAX_CAPABILITIES)
        give_up(NULL, "there are more than %d capabilities", MAX_CAPABILITIES);
    totals.row_count += row == totals.row_count;
    totals.rows[row].capability = item->capability;
    totals.rows[row].cases[end]++;
    totals.cases[end]++;
    totals.rows[row].unrepaired += end == PASSED && item->wording == AS_WRITTEN;
    totals.wordings[item->wording] += end == PASSED;
    totals.inapplicable += end == SKIPPED && !item->applies;
    totals.broken += end == FAILED && (!options.hold || item->waived);
    put(&totals.passed, item->id, boolean(end == PASSED));
}

static const oa_value *read_passing(void) {
    const oa_value *ids = PACK("[]");
    FILE *file = fopen(PASSING_FILE, "re");
    if (!file)
        give_up(NULL, "cannot read %s", PASSING_FILE);
    for (char line[1024]; fgets(line, sizeof line, file);)
        push(&ids, string(text_of("%.*s", (int)strcspn(line, "\r\n"), line)));
    fclose(file);
    return ids;
}

static void hold_passing(bool filtered) {
    EACH (id, read_passing()) {
        const oa_value *passed = oa_value_find(totals.passed, id);
        if (oa_value_bool(passed) || (filtered && !passed))
            continue;
        printf("REGRESSED %s\n", oa_value_string(id));
        totals.broken++;
    }
}

static int compare_ids(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void record_passing(void) {
    const oa_value *ids = read_passing();
    EACH (passed, totals.passed)
        if (oa_value_bool(passed))
            push(&ids, oa_value_key_at(totals.passed, passed_index));
    size_t count = oa_value_count(ids);
    const char **sorted = (const char **)scratch(count * sizeof *sorted);
    EACH (id, ids)
        sorted[id_index] = oa_value_string(id);
    qsort((void *)sorted, count, sizeof *sorted, compare_ids);
    FILE *file = fopen(PASSING_FILE, "we");
    for (size_t i = 0; file && i < count; i++)
        if (i == 0 || !same(sorted[i], sorted[i - 1]))
            fprintf(file, "%s\n", sorted[i]);
    if (!file || fclose(file) != 0)
        give_up(NULL, "cannot write %s", PASSING_FILE);
}

static void print_summary(void) {
    print_deviations();
    printf("\n%-22s %7s %7s %7s %18s\n", "capability", "passed", "failed", "skipped",
           "passed as written");
    for (const struct row *row = totals.rows; row < totals.rows + totals.row_count; row++)
        printf("%-22s %7zu %7zu %7zu %18zu\n", row->capability, row->cases[PASSED],
               row->cases[FAILED], row->cases[SKIPPED], row->unrepaired);
    printf("\ninvariants: %zu checked by code, %zu restating an assertion\n", totals.checked,
           totals.restated);
    if (options.alterations)
        printf("self-test: %zu expected values altered, %zu survived\n", totals.altered,
               totals.survivors);
    printf("passed: %zu as written, %zu with upstream's corrections, %zu with repairs of ours\n",
           totals.wordings[AS_WRITTEN], totals.wordings[CORRECTED], totals.wordings[REPAIRED]);
    printf("skipped: %zu with an exception, %zu meant for other capabilities\n",
           totals.cases[SKIPPED] - totals.inapplicable, totals.inapplicable);
    printf("conformance: %zu passed, %zu failed, %zu skipped\n", totals.cases[PASSED],
           totals.cases[FAILED], totals.cases[SKIPPED]);
}

int main(int argc, char **argv) {
    count_allocations();
    parse_options(argc, argv);
    const oa_value *filters = NULL;
    for (int i = optind + 1; i < argc; i++)
        push(&filters, string(argv[i]));
    corpus all = load_corpus(argv[optind], filters);
    if (all.count == 0)
        give_up(NULL, "no case under %s is selected", argv[optind]);
    for (size_t i = 0; i < all.count; i++)
        tally(&all.cases[i], run(&all.cases[i]));
    if (options.hold)
        hold_passing(filters != NULL);
    if (options.record)
        record_passing();
    print_summary();
    return totals.broken || totals.survivors ? EXIT_FAILURE : EXIT_SUCCESS;
}
