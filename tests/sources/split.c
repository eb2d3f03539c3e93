/* gcc splits guarded() after its test, finds no use for the parts, and joins them again. */
int printf(const char *format, ...);

int guarded(int n)
{
    if (__builtin_expect(n == 0, 1))
        return 0;
    printf("%d\n", n);
    printf("%d %d\n", n, n + 1);
    return printf("%d %d %d\n", n, n + 1, n + 2) + 1;
}

/* clang-format off */
int recursive(int n) { return n < 2 ? n : recursive(n - 1) ^ (recursive(n - 2) + 1); }
/* clang-format on */

int main(int count, char **arguments)
{
    int (*volatile functions[])(int) = {guarded, recursive};
    return functions[!arguments[1]](count);
}
