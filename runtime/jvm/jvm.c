#include "runtime/jvm/jvm.h"

#include <stdio.h>
#include <sys/param.h>

#include "arch/elf_machine.h"
#include "base/duration.h"
#include "base/sorted.h"
#include "base/text.h"
#include "profile/language.h"
#include "runtime/jvm/frames.h"
#include "runtime/jvm/threads.h"
#include "runtime/pacing.h"

enum { MOST_WALKS = 3, MOST_CLASS_NAMES = 4096, LONGEST_CLASS_NAME = 256, REST = 10 };

/* A thread can be renamed. */
#define NAME_AGE SECOND

struct jvm {
    struct address_space *space;
    int64_t checked_at; /* the address space's last change then */
    struct jvm_tables tables;
    struct jvm_layout layout; /* of release 0 until it has been read */
    struct pacing layout_pacing, objects_pacing, threads_pacing;
    struct error problem;

    struct jvm_objects objects;
    struct jvm_java_thread *threads; /* array, by tid */
    struct jvm_blobs blobs;
    struct jvm_methods methods;
    struct language_frame *frames; /* array: the last stack */
    struct interner class_names;
};

struct jvm *jvm_create(struct address_space *space)
{
    struct jvm *jvm = NEW(struct jvm);
    jvm->space = space;
    jvm->checked_at = -1;
    return jvm;
}

static void forget(struct jvm *jvm)
{
    arrfree(jvm->threads);
    arrfree(jvm->frames);
    jvm_blobs_clear(&jvm->blobs);
    jvm_methods_clear(&jvm->methods);
    *jvm = (struct jvm){jvm->space, jvm->checked_at, .class_names = jvm->class_names};
}

void jvm_destroy(struct jvm *jvm)
{
    forget(jvm);
    interner_clear(&jvm->class_names);
    free(jvm);
}

const char *jvm_problem(const struct jvm *jvm)
{
    return *jvm->problem.message ? jvm->problem.message : NULL;
}

static struct jvm_memory memory_of(const struct jvm *jvm, pid_t tid)
{
    return (struct jvm_memory){address_space_remote(jvm->space, tid), &jvm->layout};
}

static void find_tables(struct jvm *jvm)
{
    jvm->checked_at = address_space_changed_at(jvm->space);
    const struct code_region *region =
        code_map_find_runtime(address_space_code(jvm->space), SYMBOL_JVM_STRUCTS);
    uint64_t structs = code_region_symbol(region, SYMBOL_JVM_STRUCTS);
    if (structs == jvm->tables.structs)
        return;
    forget(jvm);
    jvm->tables =
        (struct jvm_tables){structs, .types = code_region_symbol(region, SYMBOL_JVM_TYPES)};
}

bool jvm_is_awaited(const struct jvm *jvm)
{
    return jvm->tables.structs && !jvm->layout.release && !jvm_problem(jvm);
}

bool jvm_detect(struct jvm *jvm, pid_t tid)
{
    if (jvm->checked_at != address_space_changed_at(jvm->space))
        find_tables(jvm);
    if (!JVM_FRAMES_ARE_KNOWN && jvm_is_awaited(jvm))
        error_format(&jvm->problem, "stacktap cannot read Java's frames on " MACHINE_NAME " yet");
    if (jvm_is_awaited(jvm) && pacing_begin(&jvm->layout_pacing)) {
        jvm_layout_read(&jvm->layout, address_space_remote(jvm->space, tid), &jvm->tables,
                        &jvm->problem);
        pacing_end(&jvm->layout_pacing, REST);
    }
    return jvm->layout.release;
}

static struct jvm_frames frames_of(struct jvm *jvm, pid_t tid)
{
    return (struct jvm_frames){{jvm_frames_step}, memory_of(jvm, tid), &jvm->blobs, &jvm->methods};
}

struct walk jvm_walk(struct jvm *jvm, pid_t tid, struct unwinder *unwinder,
                     const struct snapshot *snapshot)
{
    if (MAX(jvm->blobs.size, jvm->methods.size) > JVM_LARGEST_CACHE / 2) {
        jvm_blobs_clear(&jvm->blobs);
        jvm_methods_clear(&jvm->methods);
    }
    struct jvm_frames frames = frames_of(jvm, tid);
    struct code_map code = address_space_code(jvm->space);
    for (int i = 0; i < MOST_WALKS; i++) {
        jvm_blobs_begin(&jvm->blobs, frames.memory);
        struct walk walk = unwinder_walk_generated(unwinder, code, snapshot, &frames.stepper);
        bool are_methods_there = jvm_methods_confirm(&jvm->methods, frames.memory);
        if (jvm_blobs_confirm(&jvm->blobs, frames.memory, &walk) && are_methods_there)
            return walk;
    }
    return (struct walk){.end = WALK_NOT_CAPTURED};
}

void jvm_resolve(struct jvm *jvm, struct jvm_thread *thread, pid_t tid,
                 const struct snapshot *snapshot, const struct walk *walk,
                 struct language_stack *stack)
{
    struct jvm_frames frames = frames_of(jvm, tid);
    array_clear(jvm->frames);
    size_t i = 0;
    for (; i < walk->depth && arrlenu(jvm->frames) < UNWIND_MAX_DEPTH; i++)
        if (address_space_kind(jvm->space, walk->frames[i].region) == CODE_JIT &&
            !jvm_frames_name(&frames, snapshot, walk, i, &jvm->frames))
            arrput(jvm->frames, ((struct language_frame){LANGUAGE_UNREAD_NAME, "", .position = i}));
    *stack = (struct language_stack){CODE_JAVA, jvm->frames, arrlenu(jvm->frames),
                                     .is_cut = i < walk->depth};
    thread->has_frames = stack->depth;
    thread->is_in_sleep =
        stack->depth && text_starts_with(jvm->frames->name, "java.lang.Thread.sleep");
    thread->is_in_object_wait =
        stack->depth && text_starts_with(jvm->frames->name, "java.lang.Object.wait");
    thread->is_in_native_method =
        stack->depth && jvm_frames_is_native(&frames, snapshot, walk, jvm->frames->position);
}

static bool list_threads(struct jvm *jvm, pid_t tid)
{
    if (!pacing_begin(&jvm->threads_pacing))
        return false;
    arrfree(jvm->threads);
    jvm->threads = jvm_threads_list(memory_of(jvm, tid));
    pacing_end(&jvm->threads_pacing, REST);
    return true;
}

/* The head of every job that reads the heap. */
struct question {
    struct jvm_objects objects;
    uint64_t thread;
    struct jvm_lock lock;
    struct jvm_owner owner;
    pid_t tid;
    bool is_collecting;
    char text[LONGEST_CLASS_NAME];
};

static void learn_objects(struct jvm_memory memory, struct remote_job *job)
{
    struct question *question = job->head;
    jvm_objects_learn(&question->objects, memory, question->thread);
}

static bool ask(struct jvm *jvm, pid_t tid, jvm_function *function, struct question *question)
{
    if (!jvm->objects.is_known && question->thread && pacing_begin(&jvm->objects_pacing)) {
        if (JVM_RUN(memory_of(jvm, tid), learn_objects, question))
            jvm->objects = question->objects;
        pacing_end(&jvm->objects_pacing, jvm->objects.is_known ? 0 : REST);
    }
    question->objects = jvm->objects;
    return JVM_RUN(memory_of(jvm, tid), function, question);
}

static void read_name(struct jvm_memory memory, struct remote_job *job)
{
    struct question *question = job->head;
    struct jvm_heap heap = {memory, &question->objects};
    uint64_t epoch = jvm_objects_epoch(memory);
    uint64_t name = jvm_objects_reference(heap, jvm_objects_thread(heap, question->thread),
                                          heap.objects->thread_name);
    question->tid = jvm_threads_tid(memory, question->thread);
    /* Where objects move at any time, this may be free space by now. */
    bool is_string = !heap.objects->moves_while_running ||
                     jvm_objects_field(heap, name, "java.lang.String", "value");
    if (heap.objects->is_known && epoch && is_string)
        jvm_objects_text(heap, name, question->text, LANGUAGE_LONGEST_THREAD_NAME);
    if (epoch != jvm_objects_epoch(memory))
        *question->text = '\0';
}

static void find_thread(struct jvm *jvm, struct jvm_thread *thread, pid_t inner_tid)
{
    const struct jvm_java_thread *listed = array_last_up_to(jvm->threads, tid, inner_tid);
    thread->address = listed && listed->tid == inner_tid ? listed->address : 0;
}

void jvm_refresh_thread(struct jvm *jvm, struct jvm_thread *thread, pid_t tid, pid_t inner_tid)
{
    int64_t now = clock_now();
    if (!thread->address)
        find_thread(jvm, thread, inner_tid);
    /* The collector's threads are in no list, so only Java frames are worth a new one. */
    if (!thread->address && (thread->has_frames || !jvm->threads) && list_threads(jvm, tid))
        find_thread(jvm, thread, inner_tid);
    struct question question = {.thread = thread->address};
    if (!thread->address || now - thread->named_at < NAME_AGE ||
        !ask(jvm, tid, read_name, &question))
        return;
    if (question.tid != inner_tid) {
        thread->address = 0; /* it has left the JVM, and may come back as another JavaThread */
        list_threads(jvm, tid);
    } else if (*question.text) {
        memcpy(thread->name, question.text, sizeof thread->name);
        thread->named_at = now;
    }
}

static void read_wait(struct jvm_memory memory, struct remote_job *job)
{
    struct question *question = job->head;
    struct jvm_heap heap = {memory, &question->objects};
    uint64_t epoch = jvm_objects_epoch(memory);
    question->is_collecting = !epoch;
    if (question->thread)
        question->lock = jvm_locks_wanted(heap, question->thread);
    question->is_collecting |= epoch != jvm_objects_epoch(memory);
    if (question->lock.kind == JVM_MONITOR)
        jvm_locks_class(heap, question->lock, question->text, sizeof question->text);
}

struct jvm_wait jvm_wait_of(struct jvm *jvm, pid_t tid, uint64_t thread)
{
    struct question question = {.thread = thread};
    if (!ask(jvm, tid, read_wait, &question))
        return (struct jvm_wait){0};
    bool is_named = *question.text && interner_count(&jvm->class_names) < MOST_CLASS_NAMES;
    char name[2 * LONGEST_CLASS_NAME];
    snprintf(name, sizeof name, "the monitor of a %s", question.text);
    return (struct jvm_wait){question.lock,
                             is_named ? interner_keep(&jvm->class_names, name) : NULL,
                             question.is_collecting};
}

bool jvm_is_collecting(struct jvm *jvm, pid_t tid)
{
    return jvm_wait_of(jvm, tid, 0).is_collecting;
}

static void read_owner(struct jvm_memory memory, struct remote_job *job)
{
    struct question *question = job->head;
    struct jvm_heap heap = {memory, &question->objects};
    struct jvm_lock lock = question->lock;
    if (lock.kind != JVM_MONITOR && lock.epoch != jvm_objects_epoch(memory))
        lock = jvm_locks_wanted(heap, question->thread);
    if (lock.kind == question->lock.kind)
        question->owner = jvm_locks_owner(heap, lock);
}

static void read_identity(struct jvm_memory memory, struct remote_job *job)
{
    struct question *question = job->head;
    question->tid = jvm_threads_tid(memory, question->thread);
    question->owner.id = jvm_get(memory, question->thread, JVM_THREAD_OWNER_ID);
}

/* The list may be old: a JavaThread's memory is used again, and a carrier changes its id. */
static pid_t listed_owner(struct jvm *jvm, pid_t tid, struct jvm_owner owner)
{
    array_each(thread, jvm->threads) {
        if (owner.id ? thread->owner_id != owner.id
                     : thread->address != owner.thread &&
                           thread->stack_base - owner.thread >= thread->stack_size)
            continue;
        struct question now = {.thread = thread->address};
        return JVM_RUN(memory_of(jvm, tid), read_identity, &now) && now.tid == thread->tid &&
                       (!owner.id || now.owner.id == owner.id)
                   ? MAX(thread->tid, 0)
                   : 0;
    }
    return 0;
}

pid_t jvm_holder(struct jvm *jvm, pid_t tid, struct jvm_lock lock, uint64_t waiter)
{
    struct question question = {.thread = waiter, .lock = lock};
    if (!ask(jvm, tid, read_owner, &question))
        return 0;
    if (!question.owner.thread && !question.owner.id)
        return question.owner.has_terminated ? JVM_OWNER_HAS_TERMINATED : 0;
    pid_t holder = listed_owner(jvm, tid, question.owner);
    return holder || !list_threads(jvm, tid) ? holder : listed_owner(jvm, tid, question.owner);
}
