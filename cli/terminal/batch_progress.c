/* Prints what `oa batch` and `oa worker` have to say while they run: the columns, the progress,
 * notices and the first failures. The library calls it, on the command's own thread. */
#include "terminal/batch_progress.h"

#include "terminal/terminal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    BAR_WIDTH = 20,
    DEFAULT_COLUMNS = 80,
    LINE_BYTES = 256,
    MAX_LISTED_NAMES = 20,
    LIST_BYTES = 1024,
    FIRST_LINE_MS = 2000,
    MAX_LINE_GAP_MS = 30000
};

typedef struct batch_progress {
    int64_t total, done, failed;
    double spent;
} batch_progress;

int cli_money_digits(double amount) {
    return amount <= 0 || amount >= 1 ? 2 : (int)fmin(2 - floor(log10(amount)), 9);
}

static bool can_draw(void) {
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(terminal && !strcmp(terminal, "dumb"));
}

static void describe(const batch_progress *progress, uint64_t elapsed_ms, char line[LINE_BYTES]) {
    double rate = (double)progress->done * 1000 / fmax((double)elapsed_ms, 1);
    int length =
        snprintf(line, LINE_BYTES, "%" PRId64 "/%" PRId64 " rows, %.*f/s, %" PRId64 " failed",
                 progress->done, progress->total, rate < 10, rate, progress->failed);
    if (progress->spent > 0)
        length += snprintf(line + length, LINE_BYTES - (size_t)length, ", %.*f spent",
                           cli_money_digits(progress->spent), fmin(progress->spent, 1e15));
    if (progress->done == 0)
        return;
    long long left = llround((double)(progress->total - progress->done) / rate);
    (void)snprintf(line + length, LINE_BYTES - (size_t)length, ", %lld:%02lld:%02lld left",
                   left / 3600, left / 60 % 60, left % 60);
}

/* The cursor goes back to the start, both before, since the terminal may have echoed ^C, and after,
 * so that a warning from the library overwrites the bar. */
static void draw(const batch_progress *progress, const char *line) {
    struct winsize window = {0};
    bool is_known = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
    int room = (is_known ? window.ws_col : DEFAULT_COLUMNS) - 1;
    int64_t width = (int64_t)fmin(BAR_WIDTH, room - (int)(strlen(line) + strlen("[] ")));
    char bar[BAR_WIDTH + 1] = "";
    for (int64_t i = 0; i < width; i++)
        bar[i] = (i + 1) * progress->total <= progress->done * width ? '#' : '-';
    if (width > 0)
        fprintf(stderr, "\r[%s] %s\033[K\r", bar, line);
    else
        fprintf(stderr, "\r%.*s\033[K\r", room, line);
    (void)fflush(stderr);
}

static void show_progress(cli_batch_display *display, const oa_value *facts) {
    batch_progress progress = {cli_int_at(facts, "total"), cli_int_at(facts, "done"),
                               cli_int_at(facts, "failed"),
                               oa_value_float(oa_value_get(facts, "spent"))};
    uint64_t elapsed_ms = (uint64_t)cli_int_at(facts, "elapsed_ms");
    char line[LINE_BYTES];
    describe(&progress, elapsed_ms, line);
    display->shows_bar = can_draw();
    if (display->shows_bar) {
        draw(&progress, line);
    } else if (elapsed_ms >= FIRST_LINE_MS && elapsed_ms >= display->next_line_ms) {
        fprintf(stderr, "%s\n", line);
        display->next_line_ms =
            elapsed_ms + (elapsed_ms < MAX_LINE_GAP_MS ? elapsed_ms : MAX_LINE_GAP_MS);
    }
}

static void show_targets(const oa_value *targets, const char *kind) {
    for (size_t i = 0; i < oa_value_count(targets); i++)
        cli_say("  \"%s\" -> %s %s", oa_value_string(oa_value_at(targets, i)), kind,
                oa_value_string(oa_value_key_at(targets, i)));
}

static void show_names(const char *label, const oa_value *names) {
    char list[LIST_BYTES];
    size_t length = 0;
    for (size_t i = 0; i < oa_value_count(names) && i <= MAX_LISTED_NAMES; i++)
        length += (size_t)snprintf(list + length, sizeof list - length,
                                   i < MAX_LISTED_NAMES ? "%s\"%.40s\"" : "%s...", i ? ", " : "",
                                   oa_value_string(oa_value_at(names, i)));
    if (length > 0)
        cli_say("  %s: %s", label, list);
}

static void show_columns(const char *path, const oa_value *facts) {
    const char *sheet = cli_text_at(facts, "sheet");
    char place[LINE_BYTES] = "";
    int length = sheet ? snprintf(place, sizeof place, ", sheet \"%.128s\"", sheet) : 0;
    if (cli_int_at(facts, "header_line") > 1)
        (void)snprintf(place + length, sizeof place - (size_t)length, ", from line %" PRId64,
                       cli_int_at(facts, "header_line"));
    cli_say("Columns of %s%s:", path, place);
    show_targets(oa_value_get(facts, "fields"), "field");
    show_targets(oa_value_get(facts, "metadata"), "metadata");
    show_names("ignored", oa_value_get(facts, "ignored"));
    show_names("other sheets, for --sheet", oa_value_get(facts, "other_sheets"));
}

void cli_show_batch_event(oa_batch_event event, const oa_value *facts, const oa_error *error,
                          void *display) {
    cli_batch_display *self = display;
    if (event == OA_BATCH_PROGRESS && !oa_value_bool(oa_value_get(facts, "ended"))) {
        show_progress(self, facts);
        return;
    }
    if (self->shows_bar)
        fputs("\r\033[K", stderr);
    self->shows_bar = false;
    if (event == OA_BATCH_COLUMNS)
        show_columns(self->rows_path, facts);
    else if (event == OA_BATCH_INVALID_ROW)
        cli_say("Row %" PRId64 " cannot run: %s", cli_int_at(facts, "row"),
                oa_error_summary(error));
    else if (event == OA_BATCH_FAILURE)
        cli_report(error);
    else if (event == OA_BATCH_NOTICE)
        cli_say("%s", cli_text_at(facts, "text"));
}
