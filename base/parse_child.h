/* The child's side of a parse worker (base/parse_worker.h). It keeps only the descriptors that its
 * job names, opens its files, enters the sandbox, and then answers questions. */
#pragma once

#include <stdio.h>

#include "base/hung_places.h"

/* The functions run in the child, on its copy of `context`. The first two may be NULL. */
struct parse_job {
    void (*open)(void *context);    /* with our rights, so it reads no more than headers */
    void (*prepare)(void *context); /* in the sandbox, without waiting for a question */
    bool (*answer)(void *context, const void *question, size_t size, FILE *answer); /* or ends */
    void *context;

    const int *kept; /* descriptors; any may be -1 */
    size_t kept_count;
    struct file_place place; /* what it cannot do without */
    size_t largest_answer;
    const struct warner *warner; /* the parent's; may be NULL */
};

enum { PARSE_LARGEST_QUESTION = 32 << 10 };

/* The address space that a child may add: this much, and more for each of its files. */
enum { PARSE_BASE_MEMORY = 512 << 20 };

/* Passes warnings to the job's warner. */
extern const struct warner parse_child_warner;

/* Says where the child is about to read, which is blamed if it hangs. False if that is known to
 * hang, and must be left out. In any other process this and the next two do nothing. */
bool parse_child_visit(const struct file_place *place);

/* Before the sandbox: lets the child sleep for this long, until its next visit. */
void parse_child_allow_sleep(int64_t time);

/* Before the sandbox: raises the memory limit by what this file, or -1, should need. */
void parse_child_allow_file(int fd);
void parse_child_allow_memory(size_t size);

struct file_place parse_child_place(void); /* the latest that it visited */
bool parse_child_is_sandboxed(void);
int parse_child_socket(void);

/* The rest is for base/parse_worker.c. */

/* A worker_function, whose context is the job. */
void parse_child_run(void *context, FILE *out);

enum parse_packet_type {
    PACKET_ANSWER,
    PACKET_WARNING,   /* a text with no NUL */
    PACKET_VISIT,     /* a file_place */
    PACKET_LEFT_OUT,  /* empty */
    PACKET_SLEEP,     /* an int64_t */
    PACKET_SANDBOXED, /* a byte: whether there is a filter */
};

/* `size` bytes follow. */
struct parse_packet {
    uint32_t type, size;
};
