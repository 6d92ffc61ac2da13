#include "crew.h"

#include "terminal/terminal.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct crew {
    void (*work)(void *data);
    void *data;
    atomic_size_t busy;
    oa_cancel *done;
} crew;

static void leave(crew *self) {
    if (--self->busy == 0)
        oa_cancel_request(self->done);
}

static void *serve(void *data) {
    crew *self = data;
    self->work(self->data);
    leave(self);
    return NULL;
}

oa_status crew_run(size_t size, void (*work)(void *data), void (*tick)(void *data), void *data,
                   oa_error **err) {
    OA_AUTO(oa_cancel) done = oa_cancel_new(NULL, OA_UNLIMITED);
    OA_TRY(cli_made(done, err));
    pthread_t *threads = calloc(size, sizeof *threads);
    OA_TRY(cli_made(threads, err));
    crew self = {work, data, 1, done};
    size_t started = 0;
    for (; started < size; started++) {
        self.busy++;
        if (pthread_create(&threads[started], NULL, serve, &self) != 0) {
            self.busy--;
            cli_say("oa: warning: the system allows only %zu rows at once", started);
            break;
        }
    }
    leave(&self);
    while (oa_cancel_sleep(done, CREW_TICK_MS, NULL) == OA_OK)
        tick(data);
    for (size_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    return started ? OA_OK : oa_fail(err, OA_ERR_NOMEM, "cannot start a thread");
}
