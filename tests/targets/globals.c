/* Global strings of every shape. */
#include "target.h"

const char *query = "SELECT 1\nFROM t", *nothing, *wild = (const char *)0x7123456789ab, *endless;
char in_bss[64], pointer_sized[8] = "abcdef", unterminated[3] = {'x', 'y', 'z'};
int number = 1;
__thread const char *per_thread = "mine";
static const char *volatile private_text = "static";

int main(void)
{
    static char long_text[100000];
    endless = memset(long_text, 'a', sizeof long_text - 1);
    strcpy(in_bss, private_text);
    /* The program gets a copy of this variable, and the C library's own stays NULL. */
    optarg = strdup("copied");
    say_ready();
    await_end();
}
