/* Lists each route of `oa ui` with its handler, its thread and what a caller needs for it. access.c
 * enforces the last column. The files hold nothing of the store's, and so need no token. */
#include "ui.h"

const http_route ui_routes[] = {
    {"GET", "/", ui_get_file, HTTP_ON_LOOP, SERVE_NO_TOKEN},
    {"GET", "/web/{id}", ui_get_file, HTTP_ON_LOOP, SERVE_NO_TOKEN},
    {"GET", "/web/views/{id}", ui_get_file, HTTP_ON_LOOP, SERVE_NO_TOKEN},
    {"GET", "/api/pipelines", ui_list_pipelines, HTTP_ON_WORKER, SERVE_READ},
    {"GET", "/api/runs", ui_list_runs, HTTP_ON_WORKER, SERVE_READ},
    {"GET", "/api/runs/{id}", ui_get_run, HTTP_ON_WORKER, SERVE_READ},
    {"GET", "/api/runs/{id}/summary", ui_get_summary, HTTP_ON_WORKER, SERVE_READ},
    {"GET", "/api/runs/{id}/spans", ui_get_spans, HTTP_ON_WORKER, SERVE_READ},
    {"GET", "/api/runs/{id}/waits", ui_get_waits, HTTP_ON_WORKER, SERVE_READ},
    {"GET", "/api/runs/{id}/fork", ui_get_fork_state, HTTP_ON_WORKER, SERVE_READ},
    {"POST", "/api/runs/{id}/fork", ui_post_fork, HTTP_ON_WORKER, SERVE_RUN | SERVE_NAMES_RUN},
    {"GET", "/api/sessions", ui_list_sessions, HTTP_ON_WORKER, SERVE_READ},
    {"GET", "/api/session", ui_get_session, HTTP_ON_WORKER, SERVE_READ},
    {"GET", "/api/batches", ui_list_batches, HTTP_ON_WORKER, SERVE_READ},
    {"GET", "/api/batches/{id}", ui_get_batch, HTTP_ON_WORKER, SERVE_READ},
    {"GET", "/api/evaluations", ui_list_evaluations, HTTP_ON_WORKER, SERVE_READ},
    {"GET", "/api/evaluation", ui_get_evaluation, HTTP_ON_WORKER, SERVE_READ},
    {"GET", "/api/comparison", ui_get_comparison, HTTP_ON_WORKER, SERVE_READ},
    {0}};
