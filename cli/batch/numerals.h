/* Numbers as a spreadsheet shows them, such as 1,234.5 and 1 234,5. */
#ifndef CLI_BATCH_NUMERALS_H
#define CLI_BATCH_NUMERALS_H

#include <stdbool.h>

/* A set of decimal marks. */
enum {
    DECIMAL_POINT = 1,
    DECIMAL_COMMA = 2
};

/* The decimal mark that the word shows its file to use, or 0: 1,5 and 1.234,5 tell, and 1,234
 * does not. */
unsigned numeral_evidence(const char *word);
/* Rewrites the word as strtod() reads it. `marks` is all the evidence in its file. False if the
 * word is like 1,234 or 1.234, and the evidence does not say which is meant. */
bool numeral_simplify(char *word, unsigned marks);

#endif
