/* Implements oa_value_pack(), which hosts and the library use to build a value from a format
 * string. The arguments must match the format. After a failure it reads on, so that every `t`
 * argument is still taken. */
#include "base/value/items.h"

#include <stdarg.h>
#include <string.h>

typedef struct packer {
    const char *at;
    va_list arguments;
    bool failed;
} packer;

static oa_value *pack_item(packer *self);

static char peek(packer *self) {
    while (*self->at == ' ' || *self->at == ',' || *self->at == ':')
        self->at++;
    return *self->at;
}

static oa_value *require(packer *self, oa_value *value) {
    self->failed |= !value;
    return value;
}

static bool accept(packer *self, char letter) {
    bool found = peek(self) == letter;
    self->at += found;
    return found;
}

/* What an `s` or a `v` gives, where `value` is null for a NULL argument. */
static oa_value *unless_omitted(packer *self, const void *argument, oa_value *value) {
    return accept(self, '?') && !argument ? NULL : require(self, value);
}

/* The arguments that follow an unknown letter cannot be told apart, so reading ends there. */
static oa_value *malformed(packer *self) {
    self->at += strlen(self->at);
    return require(self, NULL);
}

static oa_value *pack_container(packer *self, char closer) {
    bool is_map = closer == '}';
    OA_AUTO(oa_value) container = is_map ? oa_value_new_map() : oa_value_new_list();
    while (!accept(self, closer)) {
        if (!peek(self))
            return malformed(self);
        OA_AUTO(oa_value) key = is_map ? require(self, pack_item(self)) : NULL;
        OA_AUTO(oa_value) item = pack_item(self);
        if (item && !self->failed)
            self->failed = (is_map ? oa__value_put_take(&container, &key, &item, NULL)
                                   : oa_value_append_take(&container, &item, NULL)) != OA_OK;
    }
    return OA_MOVE(container);
}

/* NULL for an item that is left out, or that failed. */
static oa_value *pack_item(packer *self) {
    char letter = peek(self);
    self->at += letter != '\0';
    switch (letter) {
    case 'n': return oa_value_new_null();
    case 'b': return oa_value_new_bool(va_arg(self->arguments, int) != 0);
    case 'i': return require(self, oa_value_new_int(va_arg(self->arguments, int)));
    case 'I': return require(self, oa_value_new_int(va_arg(self->arguments, int64_t)));
    case 'f': return require(self, oa_value_new_float(va_arg(self->arguments, double)));
    case 't': return require(self, va_arg(self->arguments, oa_value *));
    case 's': {
        const char *text = va_arg(self->arguments, const char *);
        return unless_omitted(self, text, oa_value_new_string(text));
    }
    case 'v': {
        const oa_value *value = va_arg(self->arguments, const oa_value *);
        return unless_omitted(self, value, value ? oa_value_ref(value) : oa_value_new_null());
    }
    case '[': return pack_container(self, ']');
    case '{': return pack_container(self, '}');
    default: return malformed(self);
    }
}

oa_value *oa_value_pack(const char *format, ...) {
    packer self = {.at = format};
    va_start(self.arguments, format);
    OA_AUTO(oa_value) value = pack_item(&self);
    while (peek(&self)) {
        self.failed = true;
        oa_value_free(pack_item(&self));
    }
    va_end(self.arguments);
    return self.failed ? NULL : OA_MOVE(value);
}
