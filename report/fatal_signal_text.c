#include "report/fatal_signal_text.h"

#include <string.h>

#include "base/memory.h"
#include "base/scope.h"

char *fatal_signal_name(int number)
{
    const char *name = sigabbrev_np(number);
    return name ? memory_format("SIG%s", name) : memory_format("signal %d", number);
}

char *fatal_signal_text(struct fatal_signal signal)
{
    SCOPED(pointer_free) char *name = fatal_signal_name(signal.number);
    return memory_format("process %d was killed by %s%s", signal.pid, name,
                         signal.has_core ? " and dumped core; 'stacktap dump CORE' reads that"
                                         : "");
}
