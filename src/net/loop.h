/* The one thread that drives every transfer, through libcurl's socket API on libevent. */
#ifndef OA_NET_LOOP_H
#define OA_NET_LOOP_H

#include <openarmature/error.h>

#include <curl/curl.h>
#include <sys/queue.h>

typedef struct oa__loop oa__loop;

/* Set the first two fields and zero the rest. */
typedef struct oa__loop_job {
    CURL *easy;
    /* Runs once, on the loop's thread, which never touches the job again. */
    void (*on_done)(struct oa__loop_job *job, CURLcode result);
    struct oa__transfer_group *group;
    TAILQ_ENTRY(oa__loop_job) link;
    bool queued, abandoned, finished;
} oa__loop_job;

/* The first reference initialises libcurl and starts the thread. */
OA_CHECKED oa_status oa__loop_acquire(oa__loop **out, oa_error **err);
/* The last closes every connection and waits for the thread. No job may be unfinished. */
void oa__loop_release(oa__loop *loop);

void oa__loop_start(oa__loop *loop, oa__loop_job *job);
/* Makes a job that is still running finish soon. */
void oa__loop_abandon(oa__loop *loop, oa__loop_job *job);

#endif
