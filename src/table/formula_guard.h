/* The apostrophe that keeps a spreadsheet from running a cell of our CSV as a formula. */
#ifndef OA_TABLE_FORMULA_GUARD_H
#define OA_TABLE_FORMULA_GUARD_H

#include <openarmature/value.h>

/* Whether the string is to be written with an apostrophe before it. */
bool oa__needs_formula_guard(const oa_value *text);
/* Takes that apostrophe from each string of the list that was given one. */
OA_CHECKED oa_status oa__remove_formula_guards(oa_value **cells, oa_error **err);

#endif
