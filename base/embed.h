/* Builds files into the program, joined into one C string:
 *
 *     EMBED(greeting, EMBED_FILE("hello.txt") EMBED_FILE("world.txt"));
 *
 * The compiler does not report these files as dependencies, so the Makefile lists them. */
#pragma once

#define EMBED_FILE(path) ".incbin \"" path "\"\n"
#define EMBED(symbol, files)                                        \
    extern const char symbol[];                                     \
    __asm__(".pushsection .rodata\n"                                \
            ".global " #symbol "\n" #symbol ":\n" files ".byte 0\n" \
            ".popsection")
