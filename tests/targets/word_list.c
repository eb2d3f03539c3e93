/* Checksums a text and walks a list of its words, for ever. The walk measures the list's length at
 * every step, unless the argument is `fixed`. The checksum costs the same either way. */
#include <poll.h>

#include "target.h"

enum { WORDS = 2000, TEXT_SIZE = 32768 };

struct word {
    struct word *next;
    size_t letters;
};

static struct word words[WORDS];
static unsigned char text[TEXT_SIZE];
static volatile size_t result;

FRAME size_t list_length(const struct word *list)
{
    size_t length = 0;
    for (; list; list = list->next)
        length++;
    return length;
}

FRAME size_t count_letters(const struct word *list, int fixed)
{
    size_t letters = 0, length = list_length(list);
    const struct word *word = list;
    for (size_t i = 0; i < (fixed ? length : list_length(list)); i++) {
        letters += word->letters;
        word = word->next;
    }
    return letters;
}

FRAME size_t checksum_text(void)
{
    size_t sum = 0;
    for (size_t i = 0; i < TEXT_SIZE; i++)
        sum = (sum ^ text[i]) * 1099511628211U;
    return sum;
}

static int input_is_open(void)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    return poll(&input, 1, 0) <= 0 || await_line();
}

int main(int argc, char **argv)
{
    int fixed = argc > 1 && strcmp(argv[1], "fixed") == 0;
    for (size_t i = 0; i < WORDS; i++)
        words[i] = (struct word){i + 1 < WORDS ? &words[i + 1] : NULL, i % 9 + 1};
    memset(text, 'a', sizeof text);
    say_ready();
    while (input_is_open()) {
        result = checksum_text();
        result = count_letters(words, fixed);
    }
    return 0;
}
