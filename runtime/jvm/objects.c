#include "runtime/jvm/objects.h"

#include <string.h>
#include <sys/param.h>

#include "runtime/unicode.h"

enum { MOST_FLAGS = 4096, MOST_ANCESTORS = 64, MOST_FIELDS = 256, LONGEST_NAME = 128 };

/* An Array<u1> or Array<u2> has its length first. */
enum { ARRAY_ITEMS = 4 };

static void read_flags(struct jvm_objects *objects, struct jvm_memory memory)
{
    enum { FIRST_ONLY_GENERATIONAL = 24 };
    bool uses_z = false, uses_shenandoah = false;
    bool is_generational = memory.layout->release >= FIRST_ONLY_GENERATIONAL;
    const struct {
        const char *name;
        bool *value;
    } wanted[] = {{"UseCompressedOops", &objects->has_narrow_references},
                  {"UseCompressedClassPointers", &objects->has_narrow_classes},
                  {"UseCompactObjectHeaders", &objects->has_compact_headers},
                  {"UseZGC", &uses_z},
                  {"ZGenerational", &is_generational},
                  {"UseShenandoahGC", &uses_shenandoah}};
    uint64_t flag = jvm_global(memory, JVM_FLAGS);
    for (uint64_t left = MIN(jvm_global(memory, JVM_FLAG_COUNT), (uint64_t)MOST_FLAGS); left;
         left--, flag += memory.layout->at[JVM_SIZE_OF_FLAG]) {
        char name[LONGEST_NAME];
        jvm_c_text(memory, jvm_get(memory, flag, JVM_FLAG_NAME), name, sizeof name);
        for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++)
            if (strcmp(name, wanted[i].name) == 0)
                *wanted[i].value = jvm_number(memory, jvm_get(memory, flag, JVM_FLAG_VALUE), 1);
    }
    objects->has_coloured_references = uses_z && is_generational;
    objects->moves_while_running = uses_z || uses_shenandoah;
}

void jvm_objects_learn(struct jvm_objects *objects, struct jvm_memory memory, uint64_t thread)
{
    static const char thread_class[] = "java.lang.Thread", string_class[] = "java.lang.String";
    *objects = (struct jvm_objects){.base = jvm_global(memory, JVM_OBJECT_BASE),
                                    .shift = jvm_global(memory, JVM_OBJECT_SHIFT) % 64,
                                    .class_base = jvm_global(memory, JVM_CLASS_BASE),
                                    .class_shift = jvm_global(memory, JVM_CLASS_SHIFT) % 64};
    read_flags(objects, memory);
    struct jvm_heap heap = {memory, objects};
    uint64_t epoch = jvm_objects_epoch(memory), object = jvm_objects_thread(heap, thread);
    objects->thread_name = jvm_objects_field(heap, object, thread_class, "name");
    objects->thread_blocker = jvm_objects_field(heap, object, thread_class, "parkBlocker");
    objects->thread_address = jvm_objects_field(heap, object, thread_class, "eetop");
    objects->thread_holder = jvm_objects_field(heap, object, thread_class, "holder");
    objects->thread_status =
        objects->thread_holder
            ? jvm_objects_field(heap, jvm_objects_reference(heap, object, objects->thread_holder),
                                "java.lang.Thread$FieldHolder", "threadStatus")
            : jvm_objects_field(heap, object, thread_class, "threadStatus");
    uint64_t name = jvm_objects_reference(heap, object, objects->thread_name);
    objects->string_value = jvm_objects_field(heap, name, string_class, "value");
    objects->string_coder = jvm_objects_field(heap, name, string_class, "coder");
    objects->is_known = name && objects->thread_status && epoch == jvm_objects_epoch(memory) &&
                        (objects->string_value || memory.layout->release < 9);
}

uint64_t jvm_objects_epoch(struct jvm_memory memory)
{
    /* A job's own cache of pages would give the first answer again. */
    memory.remote = remote_uncached(memory.remote);
    uint64_t heap = jvm_global(memory, JVM_COLLECTED_HEAP);
    uint64_t count = jvm_get(memory, heap, JVM_HEAP_COLLECTIONS);
    return jvm_get(memory, heap, JVM_HEAP_IS_COLLECTING) ? 0 : count + 1;
}

/* Generational ZGC keeps an address above its colours, of which one says how far. */
static uint64_t without_colours(const struct jvm_objects *objects, uint64_t reference)
{
    enum { FIRST_REMAPPED_BIT = 12, REMAPPED_MASK = 0xf };
    unsigned remapped = reference >> FIRST_REMAPPED_BIT & REMAPPED_MASK;
    if (!objects->has_coloured_references)
        return reference;
    return remapped ? reference >> (FIRST_REMAPPED_BIT + __builtin_ffs((int)remapped)) : 0;
}

uint64_t jvm_objects_root(struct jvm_heap heap, uint64_t held, bool is_handle)
{
    return without_colours(heap.objects, is_handle ? jvm_word(heap.memory, held) : held);
}

uint64_t jvm_objects_thread(struct jvm_heap heap, uint64_t thread)
{
    return jvm_objects_root(heap, jvm_get(heap.memory, thread, JVM_THREAD_OBJECT),
                            heap.memory.layout->has_thread_handles);
}

uint64_t jvm_objects_reference(struct jvm_heap heap, uint64_t object, uint32_t offset)
{
    if (!object || !offset)
        return 0;
    if (!heap.objects->has_narrow_references)
        return without_colours(heap.objects, jvm_word(heap.memory, object + offset));
    uint64_t narrow = jvm_number(heap.memory, object + offset, sizeof(uint32_t));
    return narrow ? heap.objects->base + (narrow << heap.objects->shift) : 0;
}

uint64_t jvm_objects_class(struct jvm_heap heap, uint64_t object)
{
    enum { MARK_SIZE = 8, COMPACT_CLASS_SHIFT = 42 };
    const struct jvm_objects *objects = heap.objects;
    if (!objects->has_narrow_classes)
        return jvm_word(heap.memory, object + MARK_SIZE);
    uint64_t narrow = objects->has_compact_headers
                          ? jvm_word(heap.memory, object) >> COMPACT_CLASS_SHIFT
                          : jvm_number(heap.memory, object + MARK_SIZE, sizeof(uint32_t));
    return narrow ? objects->class_base + (narrow << objects->class_shift) : 0;
}

static bool is_named(struct jvm_memory memory, uint64_t class, uint64_t index, const char *name)
{
    char text[LONGEST_NAME];
    jvm_pool_text(memory, jvm_get(memory, class, JVM_CLASS_POOL), index, text, sizeof text);
    return strcmp(text, name) == 0;
}

/* Before JDK 21. */
static uint32_t find_in_table(struct jvm_memory memory, uint64_t class, const char *name)
{
    enum { TAG_BITS = 2 };
    struct {
        uint16_t access, name, signature, value;
        uint32_t tagged_offset;
    } field;
    uint64_t table = jvm_get(memory, class, JVM_CLASS_FIELDS) + ARRAY_ITEMS;
    uint64_t count = MIN(jvm_get(memory, class, JVM_CLASS_FIELD_COUNT), (uint64_t)MOST_FIELDS);
    for (uint64_t i = 0; i < count; i++)
        if (remote_read_all(memory.remote, table + i * sizeof field, &field, sizeof field) &&
            is_named(memory, class, field.name, name))
            return field.tagged_offset >> TAG_BITS;
    return 0;
}

static uint32_t find_in_stream(struct jvm_memory memory, uint64_t class, const char *name)
{
    /* Each of these flags adds a number: initialised, generic and contended. */
    enum { FLAGS_WITH_NUMBERS = 1 << 0 | 1 << 2 | 1 << 4, LARGEST_STREAM = 2048 };
    unsigned char bytes[LARGEST_STREAM];
    uint64_t array = jvm_get(memory, class, JVM_CLASS_FIELD_STREAM);
    size_t size = MIN(jvm_number(memory, array, ARRAY_ITEMS), sizeof bytes);
    struct jvm_stream stream = {bytes, remote_read(memory.remote, array + ARRAY_ITEMS, bytes, size),
                                0, memory.layout->release};
    uint32_t left = jvm_stream_number(&stream);
    jvm_stream_number(&stream); /* how many the JVM added, after those */
    for (; left && !jvm_stream_has_failed(&stream); left--) {
        enum { NAME, SIGNATURE, OFFSET, ACCESS, FLAGS, COUNT };
        uint32_t field[COUNT];
        for (size_t i = 0; i < COUNT; i++)
            field[i] = jvm_stream_number(&stream);
        for (int i = __builtin_popcount(field[FLAGS] & FLAGS_WITH_NUMBERS); i > 0; i--)
            jvm_stream_number(&stream);
        if (is_named(memory, class, field[NAME], name))
            return field[OFFSET];
    }
    return 0;
}

uint32_t jvm_objects_field(struct jvm_heap heap, uint64_t object, const char *declarer,
                           const char *name)
{
    struct jvm_memory memory = heap.memory;
    uint64_t class = jvm_objects_class(heap, object);
    for (int i = 0; class && i < MOST_ANCESTORS;
         i++, class = jvm_get(memory, class, JVM_CLASS_PARENT)) {
        char text[LONGEST_NAME];
        jvm_class_name(memory, class, text, sizeof text);
        if (strcmp(text, declarer) == 0)
            return jvm_layout_has(memory.layout, JVM_CLASS_FIELDS)
                       ? find_in_table(memory, class, name)
                       : find_in_stream(memory, class, name);
    }
    return 0;
}

void jvm_objects_text(struct jvm_heap heap, uint64_t string, char *text, size_t size)
{
    enum { FIRST_WITH_PACKED_ARRAYS = 23 };
    const struct jvm_objects *objects = heap.objects;
    /* Early updates of JDK 8 name a thread by a bare array. */
    uint64_t array =
        objects->string_value ? jvm_objects_reference(heap, string, objects->string_value) : string;
    uint64_t header = objects->has_compact_headers ? 8 : objects->has_narrow_classes ? 12 : 16;
    uint64_t items = header + sizeof(uint32_t);
    if (heap.memory.layout->release < FIRST_WITH_PACKED_ARRAYS)
        items = roundup(items, sizeof(uint64_t));
    size_t length = jvm_number(heap.memory, array + header, sizeof(uint32_t));
    bool holds_bytes = objects->string_coder;
    bool is_wide = !holds_bytes || jvm_number(heap.memory, string + objects->string_coder, 1);
    *text = '\0';
    unicode_append(heap.memory.remote,
                   (struct remote_text){array + items, length >> (holds_bytes && is_wide), is_wide},
                   text, size);
}
