/* The routes that only `oa ui` has: the files of web/, and under /api the views of the store that
 * the page shows. They are the page's own, and no promise covers them. Its one token may read every
 * run. The page starts, answers and resumes runs through the routes of routes.h.
 *
 * Threads: a worker's, but for the files. */
#ifndef CLI_SERVER_UI_H
#define CLI_SERVER_UI_H

#include "server/call.h"

#define UI_PAGE_ITEMS 50

extern const http_route ui_routes[];

oa_status ui_get_file(http_request *request, oa_error **err);
oa_status ui_list_pipelines(http_request *request, oa_error **err);
oa_status ui_list_runs(http_request *request, oa_error **err);
oa_status ui_get_run(http_request *request, oa_error **err);
oa_status ui_get_summary(http_request *request, oa_error **err);
oa_status ui_get_spans(http_request *request, oa_error **err);
oa_status ui_get_waits(http_request *request, oa_error **err);
oa_status ui_get_fork_state(http_request *request, oa_error **err);
oa_status ui_post_fork(http_request *request, oa_error **err);
oa_status ui_list_sessions(http_request *request, oa_error **err);
oa_status ui_get_session(http_request *request, oa_error **err);
oa_status ui_list_batches(http_request *request, oa_error **err);
oa_status ui_get_batch(http_request *request, oa_error **err);
oa_status ui_list_evaluations(http_request *request, oa_error **err);
oa_status ui_get_evaluation(http_request *request, oa_error **err);
oa_status ui_get_comparison(http_request *request, oa_error **err);

/* paging.c */

static inline oa_store *ui_store(const http_request *request) {
    return serve_call_of(request)->server->store;
}

/* NULL if it is absent or empty. */
const char *ui_parameter(const http_request *request, const char *name);
/* A number that is not negative. 0 if it is absent. */
OA_CHECKED oa_status ui_read_number(const http_request *request, const char *name, double *out,
                                    oa_error **err);
/* Replies with the document, and takes it. */
oa_status ui_reply(http_request *request, oa_value *document);

/* An oa_summary_fn that appends to the list that `list` points at. */
oa_status ui_keep(const oa_value *item, void *list, oa_error **err);

/* Of all the items that it is offered, keeps those that the parameter `offset` asks for. */
typedef struct ui_page {
    size_t offset, size, total;
    oa_value *items;
} ui_page;

void ui_page_clear(ui_page *page);
#define UI_PAGE(name) __attribute__((cleanup(ui_page_clear))) ui_page name = {0}
OA_CHECKED oa_status ui_page_begin(ui_page *page, const http_request *request, size_t size,
                                   oa_error **err);
/* Whether the next item would be kept. */
bool ui_page_wants(const ui_page *page);
/* An oa_summary_fn. `item` may be NULL unless the page wants it. */
oa_status ui_page_offer(const oa_value *item, void *page, oa_error **err);
/* Puts `{items, offset, size, total}` under this key of the map. */
OA_CHECKED oa_status ui_page_put(const ui_page *page, oa_value **map, const char *key,
                                 oa_error **err);

/* standing.c. A run is a record, a summary or a history. */

/* Whether it waits for a vendor's batch, and for no person. */
/* Sets its `standing`: its status, or else "interrupted" or "with_vendor". */
OA_CHECKED oa_status ui_add_standing(const http_request *request, oa_value **run, oa_error **err);
/* The same for each of a list. */
OA_CHECKED oa_status ui_add_standings(const http_request *request, oa_value **runs, oa_error **err);

/* path.c */

/* The name of the outermost graph's node in which a step of history.h was taken, or NULL. */
const oa_value *ui_outer_node(const oa_value *step);
/* Gives the way that the steps took through each graph: `{PATH: {nodes: {NAME: {count, status}},
 * edges: {FROM: {TO: count}}}}`. PATH is "" for the outermost, or such as "review/check". */
OA_CHECKED oa_status ui_trace_path(const oa_value *steps, oa_value **out, oa_error **err);

#endif
