/* Numbers as a spreadsheet shows them, such as 1,234.5 and 1 234,5. */
#ifndef OA_TABLE_NUMERALS_H
#define OA_TABLE_NUMERALS_H

#include <stdbool.h>

/* A set of decimal marks. */
enum {
    OA__DECIMAL_POINT = 1,
    OA__DECIMAL_COMMA = 2
};

/* The decimal mark that the word shows its file to use, or 0: 1,5 and 1.234,5 tell, and 1,234
 * does not. */
unsigned oa__numeral_decimal_mark(const char *word);
/* Rewrites the word as strtod() reads it. `marks` is all the evidence in its file. False if the
 * word is like 1,234 or 1.234, and the evidence does not say which is meant. */
bool oa__numeral_simplify(char *word, unsigned marks);

#endif
