/* Which run belongs to each row. A row keeps its run for as long as its content stays the same,
 * wherever in the file it moves. The roster is held in a temporary file, and saved in pages. */
#ifndef CLI_BATCH_ROSTER_H
#define CLI_BATCH_ROSTER_H

#include "ledger.h"
#include "table.h"

/* The run's id is BATCH-SITTING-ROW, from when the row was first seen. */
typedef struct roster_entry {
    int64_t digest, sitting, row;
} roster_entry;

typedef struct row_roster {
    FILE *file;
    int64_t rows;
    int64_t fresh;        /* rows that the ledger does not have */
    int64_t first_change; /* the first row to differ from the ledger's, or 0; more rows are none */
    double dropped_cost;  /* of the runs whose rows have changed or gone */
} row_roster;

/* Reads the whole table and compares it with the ledger, which it leaves as it is. */
OA_CHECKED oa_status roster_draw_up(row_roster *roster, row_table *table,
                                    const batch_ledger *ledger, const oa_cancel *cancel,
                                    oa_error **err);
OA_CHECKED oa_status roster_save(row_roster *roster, batch_ledger *ledger, oa_error **err);
void roster_name_run(char run_id[LEDGER_KEY_SIZE], const batch_ledger *ledger,
                     const roster_entry *entry);
void roster_close(row_roster *roster);

/* `row` counts from 1. */
OA_CHECKED oa_status roster_get(const row_roster *roster, int64_t row, roster_entry *out,
                                oa_error **err);

#endif
