/* Reads the tokens inside a tag, one at a time, for the parse_*.c files. The source is valid
 * UTF-8. */
#include "template/parser.h"

#include "base/memory.h"
#include "base/text.h"
#include "template/unicode.h"

#include <string.h>

static bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

static size_t skip_while(const oa__jinja_parser *parser, size_t at, bool (*test)(uint32_t)) {
    for (size_t next = at; at < parser->length && test(oa__utf8_next(parser->source, &next));)
        at = next;
    return at;
}

static size_t read_digits(const char *source, size_t at, oa__buffer *digits) {
    for (; is_digit(source[at]) || (source[at] == '_' && is_digit(source[at + 1])); at++)
        if (source[at] != '_')
            oa__buffer_append_byte(digits, source[at]);
    return at;
}

/* Copies what may follow a number's whole part, and gives its end. */
static size_t read_fraction(const char *source, size_t at, oa__buffer *digits) {
    if (source[at] == '.' && is_digit(source[at + 1])) {
        oa__buffer_append_byte(digits, '.');
        at = read_digits(source, at + 1, digits);
    }
    if (source[at] != 'e' && source[at] != 'E')
        return at;
    size_t marks = source[at + 1] == '-' || source[at + 1] == '+' ? 2 : 1;
    if (!is_digit(source[at + marks]))
        return at;
    oa__buffer_append(digits, source + at, marks);
    return read_digits(source, at + marks, digits);
}

static oa_status read_number(oa__jinja_parser *parser) {
    OA__BUFFER(digits);
    size_t whole_end = read_digits(parser->source, parser->start, &digits);
    bool is_index = parser->start > 0 && parser->source[parser->start - 1] == '.'; /* rows.0.1 */
    parser->end = is_index ? whole_end : read_fraction(parser->source, whole_end, &digits);
    OA_TRY(oa__buffer_check(&digits, parser->err));
    int64_t integer = 0;
    double number = 0;
    if (parser->end == whole_end && oa__text_parse_int(digits.bytes, digits.length, &integer))
        parser->value = oa_value_new_int(integer);
    else if (parser->end > whole_end && oa__text_parse_float(digits.bytes, digits.length, &number))
        parser->value = oa_value_new_float(number);
    else
        return oa__jinja_refuse(parser, parser->start, "the number is out of range");
    return oa__made(parser->value, parser->err);
}

/* Reads the digits of \xHH, \uHHHH or \UHHHHHHHH, with `*at` on the letter. */
static bool read_code_point(const char *source, size_t *at, oa__buffer *text) {
    static const char digits[] = "0123456789abcdef";
    size_t count = source[*at] == 'x' ? 2 : 4;
    uint32_t character = 0;
    for (count = source[*at] == 'U' ? 8 : count; count > 0; count--) {
        const char *digit = strchr(digits, source[++*at] | ('a' - 'A'));
        if (!digit)
            return false;
        character = (character << 4) | (uint32_t)(digit - digits);
    }
    if (character > 0x10FFFF || (character >= 0xD800 && character <= 0xDFFF))
        return false;
    oa__utf8_append(text, character);
    return true;
}

/* With `*at` on the character after a backslash. An unknown escape keeps its backslash. */
static bool read_escape(const char *source, size_t *at, oa__buffer *text) {
    static const char letters[] = "\\'\"abfnrtv0";
    static const char meanings[] = "\\'\"\a\b\f\n\r\t\v\0";
    char letter = source[*at];
    if (letter == 'x' || letter == 'u' || letter == 'U')
        return read_code_point(source, at, text);
    const char *known = memchr(letters, letter, sizeof letters - 1);
    if (known)
        oa__buffer_append_byte(text, meanings[known - letters]);
    else if (letter != '\n')
        oa__buffer_append(text, source + *at - 1, 2);
    return true;
}

static oa_status read_string(oa__jinja_parser *parser) {
    OA__BUFFER(text);
    const char *source = parser->source;
    size_t at = parser->start + 1;
    for (; at < parser->length && source[at] != source[parser->start]; at++) {
        size_t here = at;
        if (source[at] != '\\')
            oa__buffer_append_byte(&text, source[at]);
        else if (++at < parser->length && !read_escape(source, &at, &text))
            return oa__jinja_refuse(parser, here, "the escape is not that of a character");
    }
    if (at >= parser->length)
        return oa__jinja_refuse(parser, parser->start, "the string has no closing quote");
    parser->end = at + 1;
    return oa__buffer_to_value(&text, &parser->value, parser->err);
}

static oa_status read_symbol(oa__jinja_parser *parser) {
    static const char *const pairs[] = {"//", "**", "==", "!=", "<=", ">="};
    const char *at = parser->source + parser->start;
    for (size_t i = 0; i < OA__COUNT(pairs); i++) {
        if (strncmp(at, pairs[i], 2) == 0) {
            parser->end = parser->start + 2;
            return OA_OK;
        }
    }
    if (*at && strchr("&!", *at))
        return oa__jinja_refuse(parser, parser->start, "write `and`, `or` and `not` as words");
    if (!*at || !strchr("+-*/%~<>=.,:|()[]{}", *at))
        return oa__jinja_refuse(parser, parser->start, "this character has no meaning here");
    if (strchr("([{", *at))
        parser->brackets++;
    else if (strchr(")]}", *at) && parser->brackets > 0)
        parser->brackets--;
    parser->end = parser->start + 1;
    return OA_OK;
}

/* The length of the tag's closing delimiter if it is here, with any whitespace control. */
static size_t closing_length(const oa__jinja_parser *parser) {
    if (!parser->closing || parser->brackets > 0)
        return 0;
    const char *at = parser->source + parser->start;
    size_t control = *at == '-' || (*at == '+' && *parser->closing == '%');
    return strncmp(at + control, parser->closing, 2) == 0 ? control + 2 : 0;
}

oa_status oa__jinja_advance(oa__jinja_parser *parser) {
    oa_value_free(OA_MOVE(parser->value));
    parser->start = skip_while(parser, parser->end, oa__unicode_is_space);
    parser->end = parser->start + closing_length(parser);
    parser->token = OA__TOKEN_END;
    if (parser->end > parser->start || parser->start == parser->length)
        return OA_OK;
    char first = parser->source[parser->start];
    parser->token = OA__TOKEN_LITERAL;
    if (is_digit(first))
        return read_number(parser);
    if (first == '"' || first == '\'')
        return read_string(parser);
    parser->end = skip_while(parser, parser->start, oa__unicode_is_word);
    parser->token = parser->end > parser->start ? OA__TOKEN_NAME : OA__TOKEN_SYMBOL;
    if (parser->token == OA__TOKEN_SYMBOL)
        return read_symbol(parser);
    parser->value = oa_value_new_text(parser->source + parser->start, parser->end - parser->start);
    return oa__made(parser->value, parser->err);
}

bool oa__jinja_at(const oa__jinja_parser *parser, const char *text) {
    size_t length = parser->end - parser->start;
    return (parser->token == OA__TOKEN_NAME || parser->token == OA__TOKEN_SYMBOL) &&
           strncmp(parser->source + parser->start, text, length) == 0 && !text[length];
}

oa_status oa__jinja_expect(oa__jinja_parser *parser, const char *text) {
    if (!oa__jinja_at(parser, text))
        return oa__jinja_refuse(parser, parser->start, "expected `%s`", text);
    return oa__jinja_advance(parser);
}

oa_status oa__jinja_take_name(oa__jinja_parser *parser, oa_value **out) {
    if (parser->token != OA__TOKEN_NAME)
        return oa__jinja_refuse(parser, parser->start, "expected a name");
    *out = OA_MOVE(parser->value);
    return oa__jinja_advance(parser);
}
