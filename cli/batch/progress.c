#include "progress.h"

#include "clock.h"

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
    FIRST_LINE_MS = 2000,
    MAX_LINE_GAP_MS = 30000
};

int money_digits(double amount) {
    return amount <= 0 || amount >= 1 ? 2 : (int)fmin(2 - floor(log10(amount)), 9);
}

batch_progress progress_start(int64_t total, double spent) {
    const char *terminal = getenv("TERM");
    return (batch_progress){.total = total,
                            .spent = spent,
                            .has_bar =
                                isatty(STDERR_FILENO) && !(terminal && !strcmp(terminal, "dumb")),
                            .started_ms = cli_now_ms(),
                            .next_line_ms = FIRST_LINE_MS};
}

static void describe(const batch_progress *progress, uint64_t elapsed_ms, char line[LINE_BYTES]) {
    double rate = (double)progress->done * 1000 / fmax((double)elapsed_ms, 1);
    int length =
        snprintf(line, LINE_BYTES, "%" PRId64 "/%" PRId64 " rows, %.*f/s, %" PRId64 " failed",
                 progress->done, progress->total, rate < 10, rate, progress->failed);
    if (progress->spent > 0)
        length += snprintf(line + length, LINE_BYTES - (size_t)length, ", %.*f spent",
                           money_digits(progress->spent), fmin(progress->spent, 1e15));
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

void progress_show(batch_progress *progress) {
    uint64_t elapsed_ms = cli_now_ms() - progress->started_ms;
    char line[LINE_BYTES];
    describe(progress, elapsed_ms, line);
    if (progress->has_bar) {
        draw(progress, line);
    } else if (elapsed_ms >= progress->next_line_ms) {
        fprintf(stderr, "%s\n", line);
        progress->next_line_ms =
            elapsed_ms + (elapsed_ms < MAX_LINE_GAP_MS ? elapsed_ms : MAX_LINE_GAP_MS);
    }
}

void progress_erase(const batch_progress *progress) {
    if (progress->has_bar)
        fputs("\r\033[K", stderr);
}
