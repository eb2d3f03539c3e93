/* The library of tests/targets/mount_user.c. */
void library_call(void (*function)(void))
{
    function();
    __asm__ volatile(""); /* keeps this frame */
}
