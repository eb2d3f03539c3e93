/* Reads Python's objects. Any address may be wild: a read that fails gives 0, "" or false.
 *
 * These make many small reads, so call them inside remote_run(). */
#pragma once

#include "runtime/python/layout.h"

struct python_memory {
    struct remote remote;
    const struct python_layout *layout;
};

/* An unsigned number of `size` bytes. */
uint64_t python_number(struct python_memory memory, uint64_t address, size_t size);

static inline uint64_t python_word(struct python_memory memory, uint64_t address)
{
    return python_number(memory, address, sizeof(uint64_t));
}

static inline uint64_t python_field(struct python_memory memory, uint64_t structure,
                                    enum python_field field)
{
    return structure ? python_word(memory, structure + memory.layout->at[field]) : 0;
}

/* The words that follow an object's header, from 0. */
static inline uint64_t python_member(struct python_memory memory, uint64_t object, size_t index)
{
    return object ? python_word(memory, object + memory.layout->header + index * sizeof object) : 0;
}

uint64_t python_type(struct python_memory memory, uint64_t object);
bool python_type_is(struct python_memory memory, uint64_t type, const char *name);

/* A str in UTF-8, cut to fit. False if it is none. */
bool python_text(struct python_memory memory, uint64_t string, char *text, size_t size);

/* The content of a bytes object, cut to fit. Gives its length. */
size_t python_bytes(struct python_memory memory, uint64_t object, void *bytes, size_t size);

struct python_item {
    uint64_t hash; /* 0 in a dictionary whose keys are all strings */
    uint64_t key, value;
};

/* Steps through a dictionary. */
struct python_items {
    uint64_t entries, values; /* the latter is 0 if they are in the entries */
    size_t entry_size, next, count;
};

struct python_items python_items_of(struct python_memory memory, uint64_t dictionary);
bool python_items_next(struct python_memory memory, struct python_items *items,
                       struct python_item *item);

uint64_t python_lookup(struct python_memory memory, uint64_t dictionary, const char *key);

/* Of an instance of a class that is written in Python. */
uint64_t python_attribute(struct python_memory memory, uint64_t object, const char *name);
