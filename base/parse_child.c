#include "base/parse_child.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/sandbox.h"
#include "base/scope.h"
#include "base/worker.h"
#include "base/write_all.h"

/* Debug data may be packed to a tenth of its size, and libdw's tables are larger again. */
enum { MEMORY_PER_BYTE = 32, BLOCK_SIZE = 512 };

/* Global, since the code that opens files lies many calls below the job's. */
static int own_socket = -1;
static struct file_place own_place;
static size_t memory_limit = PARSE_BASE_MEMORY;
static bool is_sandboxed;

static bool read_all(void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(own_socket, (char *)bytes + done, size - done));
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

static void send_packet(enum parse_packet_type type, const void *bytes, size_t size)
{
    if (own_socket < 0)
        return;
    struct parse_packet packet = {type, (uint32_t)MIN(size, UINT32_MAX)};
    if (!write_all(own_socket, &packet, sizeof packet) || !write_all(own_socket, bytes, size))
        _exit(EXIT_FAILURE);
}

static void send_warning(void *context, const char *message)
{
    (void)context;
    send_packet(PACKET_WARNING, message, strlen(message));
}

const struct warner parse_child_warner = {.say = send_warning};

bool parse_child_visit(const struct file_place *place)
{
    if (own_socket < 0)
        return true;
    if (hung_places_contain(place->id)) {
        send_packet(PACKET_LEFT_OUT, "", 0);
        return false;
    }
    own_place = *place;
    send_packet(PACKET_VISIT, place, sizeof *place);
    return true;
}

void parse_child_allow_sleep(int64_t time)
{
    send_packet(PACKET_SLEEP, &time, sizeof time);
}

void parse_child_allow_memory(size_t size)
{
    memory_limit += size;
}

void parse_child_allow_file(int fd)
{
    /* It may be mapped whole, but its holes earn nothing more. */
    struct stat status;
    if (own_socket >= 0 && fstat(fd, &status) == 0)
        memory_limit +=
            (size_t)status.st_size +
            (size_t)MIN(status.st_size, status.st_blocks * BLOCK_SIZE) * MEMORY_PER_BYTE;
}

struct file_place parse_child_place(void)
{
    return own_place;
}

bool parse_child_is_sandboxed(void)
{
    return is_sandboxed;
}

int parse_child_socket(void)
{
    return own_socket;
}

static bool answer_question(const struct parse_job *job)
{
    size_t asked = 0, size = 0;
    if (!read_all(&asked, sizeof asked))
        return false;
    SCOPED(pointer_free) char *question = memory_allocate(asked + 1, 1);
    SCOPED(pointer_free) char *bytes = NULL;
    FILE *answer = memory_open_stream(&bytes, &size);
    bool has_answer =
        read_all(question, asked) && job->answer(job->context, question, asked, answer);
    memory_close_stream(answer);
    if (has_answer)
        send_packet(PACKET_ANSWER, bytes, size);
    return has_answer;
}

void parse_child_run(void *context, FILE *out)
{
    const struct parse_job *job = context;
    worker_close_descriptors(out, job->kept, job->kept_count);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    own_socket = fileno(out);
    own_place = job->place;
    if (job->open)
        job->open(job->context);
    is_sandboxed = sandbox_enter(memory_limit);
    if (!is_sandboxed) {
        warner_say(&parse_child_warner,
                   "a worker cannot give up its rights (%s), so it reads no file; allow capset and "
                   "setrlimit",
                   strerror(errno));
        return;
    }
    send_packet(PACKET_SANDBOXED, &(char){sandbox_has_filter()}, 1);
    if (job->prepare)
        job->prepare(job->context);
    while (answer_question(job))
        worker_checkpoint(out);
}
