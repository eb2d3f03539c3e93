/* A program with as much debug data as wanted: main.c, and many copies of part.c. */
#pragma once

void giant_enrol(void (*enter)(int level));
void giant_descend(int level);
