/* embedding SCRIPT SCENE: a program that runs Python from a function of its own. */
#include <Python.h>

__attribute__((noinline)) int host_scripts(int argc, char **argv)
{
    return Py_BytesMain(argc, argv) + 1;
}

int main(int argc, char **argv)
{
    return host_scripts(argc, argv) - 1;
}
