/* Finds AWS keys for Bedrock, in the environment or in a profile of the shared files. It assumes
 * that another program may rewrite those files, so they are read again each minute. It assumes no
 * role and asks no metadata server: such logins are left to `api_key_command`. */
#include "base/memory.h"
#include "base/value/builders.h"
#include "provider/credentials/source.h"

#include <string.h>

#define BLANKS " \t\r"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
/* It is replaced halfway. */
#define PROFILE_LIFETIME_S 120
#define USE_A_COMMAND "api_key_command: [aws, configure, export-credentials]"

static char *trim(char *text) {
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        text[--length] = '\0';
    return text;
}

/* A comment starts a line, or follows a blank. */
static char *without_comment(char *line) {
    for (char *mark = line; (mark = strpbrk(mark, "#;")); mark++)
        if (mark == line || strchr(BLANKS, mark[-1])) {
            *mark = '\0';
            break;
        }
    return trim(line);
}

/* The config file writes "profile" before each name but the default's. */
static bool names_profile(char *heading, const char *profile) {
    heading[strcspn(heading, "]")] = '\0';
    heading = trim(heading);
    if (strncmp(heading, "profile ", strlen("profile ")) == 0)
        heading = trim(heading + strlen("profile "));
    return strcmp(heading, profile) == 0;
}

static oa_status read_entries(char *text, const char *profile, oa_value **entries, oa_error **err) {
    bool inside = false;
    for (char *line; (line = strsep(&text, "\n"));) {
        char *value = without_comment(line);
        if (*value == '[') {
            inside = names_profile(value + 1, profile);
            continue;
        }
        char *name = strsep(&value, "=");
        for (char *letter = name; *letter; letter++)
            if (*letter >= 'A' && *letter <= 'Z')
                *letter += 'a' - 'A';
        if (inside && value)
            OA_TRY(oa_value_set_take(entries, trim(name), OA_TEMP(oa_value_new_string(trim(value))),
                                     err));
    }
    return OA_OK;
}

/* `given` may be NULL, and then ~/.aws/NAME is read if it is there. */
static oa_status read_file(const char *given, const char *name, const char *profile,
                           oa_value **entries, oa_error **err) {
    const char *home = oa__variable("HOME");
    if (!given && !home)
        return OA_OK;
    OA__AUTO(char) path = given ? oa__strdup(given) : oa__format("%s/.aws/%s", home, name);
    OA_TRY(oa__made(path, err));
    OA__BUFFER(text);
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = oa__buffer_read_file(&text, path, OA__CREDENTIAL_MAX_BYTES, &failure);
    if (status && (given || status != OA_ERR_NOT_FOUND))
        return oa__fail_again(err, failure);
    if (text.length == 0)
        return OA_OK;
    if (strlen(text.bytes) != text.length)
        return oa_fail(err, OA_ERR_INVALID, "%s is not text in UTF-8", path);
    size_t mark = strlen(BYTE_ORDER_MARK);
    return read_entries(text.bytes + (strncmp(text.bytes, BYTE_ORDER_MARK, mark) == 0 ? mark : 0),
                        profile, entries, err);
}

static bool is_plain(const char *key) {
    for (; key && *key; key++)
        if (*key <= ' ' || *key > '~' || *key == '"' || *key == '\'')
            return false;
    return true;
}

static oa_status take_keys(oa__fetch *fetch, const char *id, const char *secret, const char *token,
                           oa_error **err) {
    if (!is_plain(id) || !is_plain(secret) || !is_plain(token))
        return oa_fail(err, OA_ERR_INVALID,
                       "a key holds a quote, a blank or a letter outside ASCII");
    fetch->credential = oa_value_pack("{s:s, s:s, s:s?}", "access_key_id", id, "secret_access_key",
                                      secret, "session_token", token);
    return oa__made(fetch->credential, err);
}

static oa_status read_profile(oa__fetch *fetch, oa_error **err) {
    const char *profile = oa__fetch_setting(fetch, "profile", "AWS_PROFILE");
    profile = profile ? profile : "default";
    OA_AUTO(oa_value) entries = NULL;
    OA_TRY(read_file(oa__variable("AWS_CONFIG_FILE"), "config", profile, &entries, err));
    OA_TRY(read_file(oa__fetch_setting(fetch, "credentials_file", "AWS_SHARED_CREDENTIALS_FILE"),
                     "credentials", profile, &entries, err));
    const char *id = oa_value_string(oa__field_text(entries, "aws_access_key_id"));
    const char *secret = oa_value_string(oa__field_text(entries, "aws_secret_access_key"));
    if (oa_value_get(entries, "role_arn"))
        return oa_fail(err, OA_ERR_INVALID,
                       "the profile \"%s\" assumes a role, so use " USE_A_COMMAND, profile);
    if (!id || !secret)
        return oa_fail(err, OA_ERR_NOT_FOUND,
                       "the profile \"%s\" has no keys; set AWS_ACCESS_KEY_ID and "
                       "AWS_SECRET_ACCESS_KEY, or for other logins use " USE_A_COMMAND,
                       profile);
    fetch->lifetime_s = PROFILE_LIFETIME_S;
    return take_keys(fetch, id, secret,
                     oa_value_string(oa__field_text(entries, "aws_session_token")), err);
}

oa_status oa__aws_keys_fetch(oa__fetch *fetch, oa_error **err) {
    if (oa_value_get(fetch->settings, "profile") ||
        oa_value_get(fetch->settings, "credentials_file"))
        return read_profile(fetch, err);
    const char *bearer = oa__variable("AWS_BEARER_TOKEN_BEDROCK");
    if (bearer) {
        fetch->credential = oa_value_pack("{s:s}", "key", bearer);
        return oa__made(fetch->credential, err);
    }
    const char *id = oa__variable("AWS_ACCESS_KEY_ID");
    const char *secret = oa__variable("AWS_SECRET_ACCESS_KEY");
    if (!id != !secret)
        return oa_fail(err, OA_ERR_INVALID,
                       "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set");
    return id ? take_keys(fetch, id, secret, oa__variable("AWS_SESSION_TOKEN"), err)
              : read_profile(fetch, err);
}
