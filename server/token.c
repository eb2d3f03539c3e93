#include "server/token.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/scope.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define REMEDY "write one line to it, such as the output of `openssl rand -hex 16`"

struct bytes {
    const char *start;
    size_t size;
};

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

/* Also for what a client presents, since it may have read a copy of the same file. */
static struct bytes trim(const char *start, size_t size)
{
    const char *end = start + size;
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (size >= mark && memcmp(start, BYTE_ORDER_MARK, mark) == 0)
        start += mark;
    while (start < end && is_blank(*start))
        start++;
    while (start < end && is_blank(end[-1]))
        end--;
    return (struct bytes){start, (size_t)(end - start)};
}

/* NULL if it can be a token. */
static const char *find_fault(struct bytes line)
{
    if (line.size == 0)
        return "is empty";
    if (memchr(line.start, '\n', line.size))
        return "has more than one line";
    for (size_t i = 0; i < line.size; i++)
        if ((unsigned char)line.start[i] < ' ' || line.start[i] == '\x7f')
            return "is not plain text in UTF-8";
    return NULL;
}

bool token_read(struct token *token, const char *path, const struct warner *warner,
                struct error *error)
{
    char text[4 * TOKEN_MOST_BYTES];
    SCOPED(stream_close) FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, sizeof text, file) : 0;
    if (!file || ferror(file))
        return error_set(error, "cannot read the token file %s: %s; %s", path, strerror(errno),
                         errno == EACCES   ? "let the server's user or group read it"
                         : errno == ENOENT ? REMEDY
                                           : "name a file that holds the token");
    struct bytes line = trim(text, size);
    const char *fault = find_fault(line);
    if (fault)
        return error_set(error, "the token file %s %s; " REMEDY, path, fault);
    if (size == sizeof text || line.size > TOKEN_MOST_BYTES)
        return error_set(error, "the token in %s is over %d bytes long; " REMEDY, path,
                         TOKEN_MOST_BYTES);
    *token = (struct token){.size = line.size};
    memcpy(token->bytes, line.start, line.size);

    struct stat status;
    if (fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) && status.st_mode & S_IROTH)
        warner_say(warner, "the token file %s is readable by all; protect it with `chmod o-r`",
                   path);
    return true;
}

static bool matches(const struct token *token, struct bytes given)
{
    if (given.size > TOKEN_MOST_BYTES)
        return false;
    volatile size_t difference = given.size ^ token->size; /* so that the loop cannot end early */
    for (size_t i = 0; i < given.size; i++)
        difference |= (unsigned char)(given.start[i] ^ token->bytes[i]);
    return difference == 0;
}

/* In place, up to the first byte that is no digit. Gives the new size. */
static size_t decode_base64(char *text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t size = 0;
    unsigned bits = 0, count = 0;
    for (const char *next = text, *digit; *next && (digit = strchr(digits, *next)); next++) {
        bits = (bits & 0xff) << 6 | (unsigned)(digit - digits);
        count += 6;
        if (count >= 8) {
            count -= 8;
            text[size++] = (char)(bits >> count);
        }
    }
    return size;
}

/* What follows the scheme and its spaces, or NULL if the header has another scheme. */
static const char *after_scheme(const char *authorization, const char *scheme)
{
    size_t length = strlen(scheme);
    if (!authorization || strncasecmp(authorization, scheme, length) != 0 ||
        authorization[length] != ' ')
        return NULL;
    return authorization + length + strspn(authorization + length, " ");
}

bool token_admits(const struct token *token, const char *authorization)
{
    if (!token->size)
        return true;
    const char *bearer = after_scheme(authorization, "Bearer");
    if (bearer)
        return matches(token, trim(bearer, strlen(bearer)));
    const char *basic = after_scheme(authorization, "Basic");
    if (!basic)
        return false;
    SCOPED(pointer_free) char *pair = memory_copy_text(basic); /* USER:PASSWORD, with any user */
    size_t size = decode_base64(pair);
    const char *colon = memchr(pair, ':', size);
    return colon && matches(token, trim(colon + 1, size - (size_t)(colon + 1 - pair)));
}
