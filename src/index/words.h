/* The words of a passage or a query, as keyword search compares them. */
#ifndef OA_INDEX_WORDS_H
#define OA_INDEX_WORDS_H

#include <openarmature/value.h>

/* Gives a string with a space after each word. Case and accents are dropped. In scripts that do not
 * set words apart, each pair of characters counts as a word, and so does each Chinese character.
 * What is stored depends on this, so a change of it needs the words of every index made again. */
OA_CHECKED oa_status oa__words_of(const oa_value *text, oa_value **out, oa_error **err);

#endif
