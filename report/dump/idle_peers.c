#include "report/dump/idle_peers.h"

#include "base/array.h"
#include "report/dump/program_frames.h"

enum {
    DEEPER_BY = 3, /* calls, to count as being at work */
    PAGE = 4096,   /* an address keeps its offset in a page wherever its file is loaded */
};

/* A frame on the way from a stack's root. */
struct step {
    const struct dump_frame *frame;
    uint32_t node; /* the same for all stacks that get here by the same calls */
    size_t below;  /* how many own calls follow */
};

/* Of the stacks through a node that may be idle, the one that ends soonest. */
struct peer {
    bool exists;
    uint64_t call;
    size_t below;
};

struct tree {
    const struct dump *dump;
    enum wait_purpose purpose; /* of the peers' waits */
    bool joins_calls;          /* from one function to another, wherever in it they are */
    struct interner names, nodes;
    struct peer *peers; /* array, by node */
};

static void tree_clear(struct tree *tree)
{
    interner_clear(&tree->names);
    interner_clear(&tree->nodes);
    arrfree(tree->peers);
}

static uint64_t call_of(const struct dump_frame *frame)
{
    return frame->address ? frame->address % PAGE : frame->line;
}

static uint32_t add_node(struct tree *tree, uint64_t parent, uint64_t call, const char *name,
                         size_t length)
{
    uint64_t key[] = {parent, call, interner_add(&tree->names, name, length)};
    uint32_t node = interner_add(&tree->nodes, key, sizeof key);
    if (node == arrlenu(tree->peers))
        arrput(tree->peers, (struct peer){0});
    return node;
}

/* Peers have the same name, up to any number in it. A parent process that waits for an event parts
 * from its children where it forks them, so such a peer must be in the same process. */
static uint32_t add_root(struct tree *tree, const struct dump_thread *thread)
{
    struct dump_process *process = NULL;
    if (tree->purpose == PURPOSE_EVENT)
        dump_find_thread(tree->dump, thread->tid, &process);
    return add_node(tree, UINT64_MAX, process ? (uint64_t)process->pid : 0, thread->name,
                    strcspn(thread->name, "0123456789"));
}

/* Where native frames stop saying what the thread does: at generated code, or at a function that
 * recurs, as an interpreter's does. NULL if they never do. */
static const struct dump_frame *outermost_opaque(const struct dump_thread *thread)
{
    SCOPED(interner_clear) struct interner seen = {0};
    const struct dump_frame *opaque = NULL;
    array_each(frame, thread->frames) {
        if (!program_frames_is_own_call(frame))
            continue;
        size_t known = interner_count(&seen);
        if (interner_add(&seen, frame->function, strlen(frame->function)) < known ||
            frame->kind == CODE_JIT)
            opaque = frame;
    }
    return opaque;
}

/* An array, from the root. It is empty for a cut stack, whose root is unknown. */
static struct step *trace(struct tree *tree, const struct place *place)
{
    const struct dump_thread *thread = place->threads[0];
    if (thread->walk_end != WALK_ROOT)
        return NULL;
    const struct dump_frame *opaque = outermost_opaque(thread);
    struct step *steps = NULL, step = {.node = add_root(tree, thread), .below = place->depth};
    for (size_t i = arrlenu(thread->frames); i-- > 0 && &thread->frames[i] != opaque;) {
        const struct dump_frame *frame = &thread->frames[i];
        if (frame->is_inlined || frame->kind == CODE_KERNEL)
            continue;
        uint64_t call = step.frame && !tree->joins_calls ? call_of(step.frame) : 0;
        step.node = add_node(tree, step.node, call, frame->function, strlen(frame->function));
        step.frame = frame;
        step.below -= program_frames_is_own_call(frame);
        arrput(steps, step);
    }
    return steps;
}

static void add_peer(struct tree *tree, const struct place *place)
{
    SCOPED(array_free) struct step *steps = trace(tree, place);
    array_each(step, steps) {
        struct peer *peer = &tree->peers[step->node];
        if (!peer->exists || step->below < peer->below)
            *peer = (struct peer){true, call_of(step->frame), step->below};
    }
}

static void compare(struct tree *tree, struct place *place)
{
    SCOPED(array_free) struct step *steps = trace(tree, place);
    array_each(step, steps) {
        const struct peer *peer = &tree->peers[step->node];
        if (!peer->exists || peer->call == call_of(step->frame))
            continue;
        /* Otherwise the peer may just have another role, as a listener has beside its workers. */
        bool is_evidence = tree->purpose == PURPOSE_INPUT || place->purpose == PURPOSE_REPLY;
        if (is_evidence && !tree->joins_calls && step->below >= peer->below + DEEPER_BY &&
            program_frames_is_own(step->frame)) {
            place->standing = STANDING_HELD_UP;
            place->parting = step->frame;
        } else if (place->purpose == PURPOSE_LOCK && step->below <= 1 &&
                   (tree->purpose != PURPOSE_EVENT || peer->below <= 1) &&
                   place->threads[0]->state != DUMP_UNINTERRUPTIBLE) {
            /* As in `lock(); accept(); unlock();`, where one idle worker holds up the rest. */
            place->standing = STANDING_IN_TURN;
        }
    }
}

void idle_peers_compare(const struct dump *dump, struct place *places)
{
    /* Forked workers may have been started from several places, as by an unrolled loop. */
    static const struct {
        enum wait_purpose purpose;
        bool joins_calls;
    } passes[] = {{PURPOSE_INPUT, false},
                  {PURPOSE_CONNECTION, false},
                  {PURPOSE_EVENT, false},
                  {PURPOSE_CONNECTION, true}};
    for (size_t i = 0; i < COUNT_OF(passes); i++) {
        SCOPED(tree_clear)
        struct tree tree = {dump, passes[i].purpose, .joins_calls = passes[i].joins_calls};
        array_each(place, places)
            if (place->purpose == tree.purpose && !place->parting)
                add_peer(&tree, place);
        array_each(place, places)
            if (place->standing != STANDING_IDLE && !place->parting)
                compare(&tree, place);
    }
}
