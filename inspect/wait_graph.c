#include "inspect/wait_graph.h"

#include "base/array.h"

enum { NOBODY = -1, NO_CAUSE = -1, ON_THIS_PATH = -2, NOT_SEEN = -3 };

struct node {
    const struct dump_thread *thread;
    size_t process;
    bool is_stuck;   /* it can never move again */
    bool is_held_up; /* only a timeout or a thread outside the dump could wake it */
    long next;       /* the one that it waits for, or NOBODY */
    long cause;
    size_t distance; /* from the cause */
};

/* One process's nodes, which lie side by side. */
struct span {
    size_t first, count, stuck;
    size_t kernel_workers;
    long deadlock; /* one more than the cause of all of it being stuck, or 0 */
};

struct graph {
    struct dump *dump;
    struct node *nodes; /* array */
    struct span *spans; /* array, beside the dump's processes */
};

static void graph_clear(struct graph *graph)
{
    arrfree(graph->nodes);
    arrfree(graph->spans);
}

static bool is_endless(const struct dump_wait *wait)
{
    return !wait->is_timed && !wait->has_other_ways_out && !wait->ending_signals;
}

static bool may_be_held_up(const struct dump_thread *thread)
{
    const struct dump_wait *wait = &thread->wait;
    return thread->is_unchanged && (wait->holders || wait->is_refused ||
                                    (wait->is_private && wait->is_lock && is_endless(wait)));
}

static bool may_be_stuck(const struct dump_thread *thread)
{
    return may_be_held_up(thread) && is_endless(&thread->wait);
}

/* Unlike a lock, a semaphore or a program's own futex may be woken by a signal's handler. */
static bool may_need_signal(const struct dump_thread *thread)
{
    return may_be_stuck(thread) ||
           (thread->is_unchanged && thread->wait.is_private && is_endless(&thread->wait));
}

static struct graph graph_of(struct dump *dump)
{
    struct graph graph = {.dump = dump};
    array_each(process, dump->processes) {
        struct span span = {arrlenu(graph.nodes), .count = arrlenu(process->threads)};
        array_each(thread, process->threads) {
            thread->cause = NULL;
            span.kernel_workers += thread->is_kernel_worker;
            arrput(graph.nodes, ((struct node){.thread = thread,
                                               .process = arrlenu(graph.spans),
                                               .next = NOBODY,
                                               .cause = NOT_SEEN}));
        }
        arrput(graph.spans, span);
    }
    return graph;
}

/* The nodes that a holder may be: one thread, a whole process, or none that is in the dump. */
static struct span span_of(const struct graph *graph, const struct dump_holder *holder)
{
    struct dump_process *process = holder->tid ? NULL : dump_find_process(graph->dump, holder->pid);
    const struct dump_thread *thread =
        holder->tid ? dump_find_thread(graph->dump, holder->tid, &process) : NULL;
    if (holder->is_gone || !process || !graph->spans || !graph->nodes)
        return (struct span){0};
    struct span all = graph->spans[process - graph->dump->processes];
    if (!thread)
        return all;
    size_t node = all.first + (size_t)(thread - process->threads);
    return (struct span){node, 1, .stuck = graph->nodes[node].is_stuck};
}

static bool is_process_stuck(const struct graph *graph, size_t process)
{
    struct span span = graph->spans[process];
    return span.count && span.stuck == span.count &&
           !graph->dump->processes[process].has_unread_threads;
}

/* A kernel worker may finish a read or a write, but gives up no lock of the program's. */
static bool is_program_stuck(const struct graph *graph, size_t process)
{
    struct span span = graph->spans[process];
    return span.stuck && span.stuck + span.kernel_workers == span.count &&
           !graph->dump->processes[process].has_unread_threads;
}

/* Whether it can never end a wait. */
static bool is_holder_stuck(const struct graph *graph, const struct dump_holder *holder)
{
    if (holder->is_gone && !holder->heir)
        return true;
    struct dump_holder live = {holder->pid, .tid = holder->heir ?: holder->tid};
    struct span span = span_of(graph, &live);
    return span.stuck && (live.tid || is_process_stuck(graph, graph->nodes[span.first].process));
}

static bool is_abandoned(const struct graph *graph, const struct dump_thread *thread)
{
    bool lost_holder = false;
    array_each(holder, thread->wait.holders)
        lost_holder |= holder->is_gone && is_holder_stuck(graph, holder);
    return lost_holder && thread->is_unchanged;
}

static bool waits_for_stuck(const struct graph *graph, const struct node *node)
{
    const struct dump_wait *wait = &node->thread->wait;
    if (wait->is_refused)
        return true;
    /* Whoever holds a private lock, it is a thread of the same process. */
    if (!wait->holders)
        return wait->is_lock ? is_program_stuck(graph, node->process)
                             : is_process_stuck(graph, node->process);
    size_t stuck = 0;
    array_each(holder, wait->holders)
        stuck += is_holder_stuck(graph, holder);
    return wait->needs_all_holders ? stuck > 0 : stuck == arrlenu(wait->holders);
}

/* Marks every thread that may be stuck, then unmarks each that an unmarked one could wake. Sweeps
 * go up and down in turn, since a chain's ids usually rise or fall. */
static void find_stuck(struct graph *graph, bool (*may_be)(const struct dump_thread *thread))
{
    array_each(span, graph->spans)
        span->stuck = 0;
    array_each(node, graph->nodes) {
        node->is_stuck = may_be(node->thread);
        graph->spans[node->process].stuck += node->is_stuck;
    }
    size_t count = arrlenu(graph->nodes);
    for (bool changed = true, upwards = true; changed; upwards = !upwards) {
        changed = false;
        for (size_t i = 0; i < count; i++) {
            struct node *node = &graph->nodes[upwards ? i : count - 1 - i];
            if (node->is_stuck && !waits_for_stuck(graph, node)) {
                node->is_stuck = false;
                graph->spans[node->process].stuck--;
                changed = true;
            }
        }
    }
}

/* Where several threads could end a wait, the one of the highest rank best explains why none
 * does. 0 rules a holder out. */
static int holder_rank(const struct node *waiter, const struct node *holder)
{
    if (holder == waiter)
        return waiter->is_stuck ? 2 : 0;
    if (holder->is_stuck)
        return waiter->is_stuck || waiter->thread->wait.needs_all_holders ? 5 : 1;
    if (waiter->is_stuck)
        return 0;
    if (holder->thread->wait.operation == OPERATION_KERNEL_WORK)
        return 1;
    if (holder->thread->state != DUMP_SLEEPING)
        return 4;
    return holder->thread->wait.holders ? 3 : 2;
}

static void choose_next(struct graph *graph, struct node *node)
{
    /* Enough to find a good one, and it keeps many waiters on a huge process from costing n². */
    enum { MOST_CANDIDATES = 256 };
    int most = 0;
    if (node->is_stuck && node->thread->wait.is_refused)
        node->next = node - graph->nodes;
    array_each(holder, node->thread->wait.holders) {
        /* Its own process has the pipe's other end, but no one thread of it is responsible. */
        if (!holder->tid && !node->is_stuck &&
            holder->pid == graph->dump->processes[node->process].pid)
            continue;
        struct span span = span_of(graph, holder);
        /* A server's threads have many clients, and nothing tells which serves this one. */
        if (span.count > 1 && node->thread->wait.on.type == OBJECT_SOCKET && !node->is_held_up)
            continue;
        for (size_t i = span.first; i < span.first + span.count && i < span.first + MOST_CANDIDATES;
             i++) {
            if (holder_rank(node, &graph->nodes[i]) > most) {
                most = holder_rank(node, &graph->nodes[i]);
                node->next = (long)i;
            }
        }
    }
}

static long add_cause(struct graph *graph, enum cause_kind kind)
{
    arrput(graph->dump->causes, (struct dump_cause){.kind = kind});
    return arrlen(graph->dump->causes) - 1;
}

static void join_cause(struct graph *graph, struct node *node, long cause)
{
    node->cause = cause;
    if (cause != NO_CAUSE)
        arrput(graph->dump->causes[cause].threads, node->thread->tid);
}

/* Waiters for one abandoned lock are one cause. */
static long abandoned_cause(struct graph *graph, const struct dump_wait *wait)
{
    array_each(cause, graph->dump->causes) {
        const struct dump_wait *other =
            &dump_find_thread(graph->dump, cause->threads[0], NULL)->wait;
        if (cause->kind == CAUSE_ABANDONED && other->kind == wait->kind &&
            wait_object_hash(&other->on) == wait_object_hash(&wait->on) &&
            other->holders->tid == wait->holders->tid)
            return cause - graph->dump->causes;
    }
    return add_cause(graph, CAUSE_ABANDONED);
}

static long whole_process_cause(struct graph *graph, size_t process)
{
    if (graph->spans[process].deadlock == 0) {
        graph->spans[process].deadlock = add_cause(graph, CAUSE_DEADLOCK) + 1;
        arrlast(graph->dump->causes).is_whole_process = true;
    }
    return graph->spans[process].deadlock - 1;
}

static void close_cycle(struct graph *graph, long start)
{
    long lowest = start;
    bool is_held_up = graph->nodes[start].is_held_up;
    for (long at = graph->nodes[start].next; at != start; at = graph->nodes[at].next) {
        lowest = at < lowest ? at : lowest;
        is_held_up &= graph->nodes[at].is_held_up;
    }
    /* Any other cycle has a free thread that can end it, or was never there all at once. */
    long cause = NO_CAUSE;
    if (is_held_up)
        cause = add_cause(graph, graph->nodes[start].is_stuck ? CAUSE_DEADLOCK : CAUSE_CYCLE);
    for (long at = lowest; graph->nodes[at].cause == ON_THIS_PATH; at = graph->nodes[at].next)
        join_cause(graph, &graph->nodes[at], cause);
}

static void trace_to_cause(struct graph *graph, long at)
{
    SCOPED(array_free) long *path = NULL;
    for (; graph->nodes[at].cause == NOT_SEEN; at = graph->nodes[at].next) {
        struct node *node = &graph->nodes[at];
        if (is_abandoned(graph, node->thread)) {
            join_cause(graph, node, abandoned_cause(graph, &node->thread->wait));
            break;
        }
        if (node->next == NOBODY) {
            if (node->is_stuck)
                join_cause(graph, node, whole_process_cause(graph, node->process));
            else if (path)
                join_cause(graph, node, add_cause(graph, CAUSE_HOLDER));
            break;
        }
        node->cause = ON_THIS_PATH;
        arrput(path, at);
    }
    if (graph->nodes[at].cause == ON_THIS_PATH)
        close_cycle(graph, at);
    while (arrlenu(path)) {
        struct node *node = &graph->nodes[arrpop(path)];
        if (node->cause == ON_THIS_PATH) {
            node->cause = graph->nodes[node->next].cause;
            node->distance = graph->nodes[node->next].distance + 1;
        }
    }
}

/* With no cycle to show, every thread that wants a lock is a side of the deadlock. Those that join
 * are behind them. */
static void choose_sides(struct graph *graph, size_t process, long cause)
{
    struct node *nodes = &graph->nodes[graph->spans[process].first];
    size_t count = graph->spans[process].count;
    bool has_lock = false, has_other_cause = false;
    for (size_t i = 0; i < count; i++) {
        has_lock |= nodes[i].cause == cause && nodes[i].thread->wait.kind != WAIT_JOIN;
        has_other_cause |= nodes[i].cause != cause && nodes[i].cause >= 0;
    }
    array_clear(graph->dump->causes[cause].threads);
    for (size_t i = 0; i < count; i++) {
        if (nodes[i].cause != cause)
            continue;
        nodes[i].distance = has_lock && nodes[i].thread->wait.kind == WAIT_JOIN;
        /* A known cycle or an abandoned lock says more, and may well explain these too. */
        if (!nodes[i].distance && !has_other_cause)
            join_cause(graph, &nodes[i], cause);
    }
}

/* To wait for a thread's end is ordinary, unless someone else is held up by that. */
static bool is_worth_telling(const struct dump *dump, const struct dump_cause *cause)
{
    bool has_more_than_joins = cause->kind != CAUSE_HOLDER;
    array_each(tid, cause->behind)
        has_more_than_joins |= dump_find_thread(dump, *tid, NULL)->wait.kind != WAIT_JOIN;
    return arrlenu(cause->threads) && has_more_than_joins;
}

static void drop_ordinary_causes(struct dump *dump)
{
    for (size_t i = arrlenu(dump->causes); i-- > 0;) {
        if (is_worth_telling(dump, &dump->causes[i]))
            continue;
        arrfree(dump->causes[i].threads);
        arrfree(dump->causes[i].behind);
        arrdelswap(dump->causes, i);
    }
    if (!arrlenu(dump->causes))
        arrfree(dump->causes);
}

static int nearest_first(const void *left, const void *right)
{
    const struct node *a = left, *b = right;
    return COMPARE(a->distance, b->distance) ?: COMPARE(a->thread->tid, b->thread->tid);
}

static int most_serious_first(const void *left, const void *right)
{
    const struct dump_cause *a = left, *b = right;
    return COMPARE(a->kind, b->kind) ?: COMPARE(arrlenu(b->behind), arrlenu(a->behind)) ?: COMPARE(a->threads[0], b->threads[0]);
}

static void link_threads(struct dump *dump, const struct dump_cause *cause, const pid_t *tids)
{
    array_each(tid, tids) {
        struct dump_thread *thread = dump_find_thread(dump, *tid, NULL);
        thread->cause = cause;
        thread->is_behind_cause = tids == cause->behind;
    }
}

static enum verdict verdict_of(const struct dump *dump)
{
    if (dump->signal.is_crash)
        return VERDICT_CRASHED;
    if (dump->causes && wait_graph_is_permanent(dump->causes))
        return dump->causes->kind == CAUSE_DEADLOCK ? VERDICT_DEADLOCK : VERDICT_ABANDONED;
    bool runs = false;
    array_each(process, dump->processes) {
        size_t stopped = 0;
        array_each(thread, process->threads) {
            stopped += dump_state_is_stopped(thread->state);
            runs |= process->is_target && thread->state == DUMP_RUNNING;
        }
        if (process->is_target && stopped && stopped == arrlenu(process->threads))
            return VERDICT_STOPPED;
    }
    return runs ? VERDICT_RUNNING : VERDICT_WAITING;
}

void wait_graph_analyze(struct dump *dump)
{
    SCOPED(graph_clear) struct graph graph = graph_of(dump);
    dump_clear_causes(dump);
    find_stuck(&graph, may_be_held_up);
    array_each(node, graph.nodes)
        node->is_held_up = node->is_stuck;
    find_stuck(&graph, may_need_signal);
    for (size_t i = 0; i < arrlenu(graph.spans); i++)
        dump->processes[i].needs_signal = is_process_stuck(&graph, i);
    find_stuck(&graph, may_be_stuck);
    for (size_t i = 0; i < arrlenu(graph.spans); i++)
        dump->processes[i].needs_signal &= !is_program_stuck(&graph, i);
    array_each(node, graph.nodes)
        choose_next(&graph, node);
    array_each(node, graph.nodes)
        trace_to_cause(&graph, node - graph.nodes);
    for (size_t i = 0; i < arrlenu(graph.spans); i++)
        if (graph.spans[i].deadlock)
            choose_sides(&graph, i, graph.spans[i].deadlock - 1);

    array_sort(graph.nodes, nearest_first);
    array_each(node, graph.nodes)
        if (node->distance && node->cause >= 0)
            arrput(dump->causes[node->cause].behind, node->thread->tid);
    drop_ordinary_causes(dump);
    array_sort(dump->causes, most_serious_first);
    array_each(cause, dump->causes) {
        link_threads(dump, cause, cause->threads);
        link_threads(dump, cause, cause->behind);
    }
    dump->verdict = verdict_of(dump);
}
