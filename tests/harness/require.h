/* Each skips the test, and says why, unless the machine has what it names. */
#pragma once

void require_root(void);
void require_tool(const char *command);     /* its first word */
void require_compiler(const char *command); /* and the linker that it names */
void require_x86_64(void);
void require_perf(void);
