/* What reading ELF files needs to know about the architecture that we are built for. */
#pragma once

#if defined(__x86_64__)
#include "arch/x86_64/elf_machine.h"
#else
#include "arch/aarch64/elf_machine.h"
#endif
