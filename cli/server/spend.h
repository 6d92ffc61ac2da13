/* A token's `budget_per_day`. Threads: any. */
#ifndef CLI_SERVER_SPEND_H
#define CLI_SERVER_SPEND_H

#include "tokens.h"

#define SERVE_BUDGET_CATEGORY "budget_exceeded"

/* Sets the token's `budget`. It fails without a store, or if a model has no price. */
OA_CHECKED oa_status serve_open_budget(const serve_server *server, serve_token *token,
                                       oa_error **err);
/* Fails with SERVE_BUDGET_CATEGORY if nothing is left of today's. `token` may be NULL. */
OA_CHECKED oa_status serve_check_budget(const serve_server *server, const serve_token *token,
                                        oa_error **err);
/* Until the budgets begin again. */
int serve_seconds_left_today(void);

#endif
