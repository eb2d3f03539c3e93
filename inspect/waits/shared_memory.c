#include "inspect/waits/shared_memory.h"

#include "base/array.h"

bool shared_memory_may_contain(struct shared_memory *memory, struct remote remote, uint64_t address)
{
    if (remote.source)
        return true; /* a core does not say */
    pid_t pid = remote.pid ?: remote.tid;
    if (memory->pid != pid) {
        shared_memory_clear(memory);
        memory->pid = pid;
        memory->is_known = process_read_shared_mappings(remote.tid, &memory->mappings);
    }
    array_each(mapping, memory->mappings)
        if (mapping->start <= address && address < mapping->end)
            return true;
    return !memory->is_known;
}

void shared_memory_clear(struct shared_memory *memory)
{
    arrfree(memory->mappings);
    *memory = (struct shared_memory){0};
}
