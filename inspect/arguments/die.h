/* Helpers for reading DWARF debugging information entries (DIEs). */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* Declares `child`, which is each child of `parent` in turn. */
#define die_each_child(child, parent)                                                  \
    for (Dwarf_Die child, *more_ = dwarf_child(parent, &child) ? NULL : &child; more_; \
         more_ = die_advance(&child) ? more_ : NULL) /* NOLINT(bugprone-macro-parentheses) */

/* Only forwards, since a corrupt link can lead back. */
static inline bool die_advance(Dwarf_Die *die)
{
    const void *before = die->addr;
    return dwarf_siblingof(die, die) == 0 && die->addr > before;
}

/* `target` may be `die`. */
static inline bool die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr(die, name, &attribute), target) != NULL;
}

/* 0 if it is absent. */
static inline uint64_t die_number(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

/* DWARF 5 adopted GNU's attributes for calls under new numbers. NULL if it has neither. */
static inline Dwarf_Attribute *die_either(Dwarf_Die *die, unsigned name, unsigned older_name,
                                          Dwarf_Attribute *attribute)
{
    return dwarf_attr(die, name, attribute) ? attribute : dwarf_attr(die, older_name, attribute);
}

static inline bool die_is_set(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    bool flag;
    return dwarf_formflag(dwarf_attr(die, name, &attribute), &flag) == 0 && flag;
}
