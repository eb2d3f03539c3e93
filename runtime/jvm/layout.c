#include "runtime/jvm/layout.h"

#include "base/array.h"

enum { OLDEST_RELEASE = 8, NEWEST_RELEASE = 25, MOST_ENTRIES = 8192, LONGEST_NAME = 64 };

/* "Type::field", or only the type for a size. A field may have several names. */
static const struct {
    enum jvm_field field;
    bool is_optional;
    const char *names[3];
} wanted[] = {
    {JVM_MAJOR_VERSION, false, {"Abstract_VM_Version::_vm_major_version"}},
    {JVM_CODE_HEAP, true, {"CodeCache::_heap"}},
    {JVM_CODE_HEAPS, true, {"CodeCache::_heaps"}},
    {JVM_ENTRY_RETURN, false, {"StubRoutines::_call_stub_return_address"}},
    {JVM_FIRST_THREAD, true, {"Threads::_thread_list"}},
    {JVM_THREAD_LIST, true, {"ThreadsSMRSupport::_java_thread_list"}},
    {JVM_COLLECTED_HEAP, false, {"Universe::_collectedHeap"}},
    {JVM_OBJECT_BASE,
     false,
     {"Universe::_narrow_oop._base", "CompressedOops::_narrow_oop._base", "CompressedOops::_base"}},
    {JVM_OBJECT_SHIFT,
     false,
     {"Universe::_narrow_oop._shift", "CompressedOops::_narrow_oop._shift",
      "CompressedOops::_shift"}},
    {JVM_CLASS_BASE,
     false,
     {"Universe::_narrow_klass._base", "CompressedKlassPointers::_narrow_klass._base",
      "CompressedKlassPointers::_base"}},
    {JVM_CLASS_SHIFT,
     false,
     {"Universe::_narrow_klass._shift", "CompressedKlassPointers::_narrow_klass._shift",
      "CompressedKlassPointers::_shift"}},
    {JVM_FLAGS, false, {"Flag::flags", "JVMFlag::flags"}},
    {JVM_FLAG_COUNT, false, {"Flag::numFlags", "JVMFlag::numFlags"}},
    {JVM_FLAG_NAME, false, {"Flag::_name", "JVMFlag::_name"}},
    {JVM_FLAG_VALUE, false, {"Flag::_addr", "JVMFlag::_addr"}},
    {JVM_VECTOR_LENGTH, false, {"GenericGrowableArray::_len", "GrowableArrayBase::_len"}},
    {JVM_VECTOR_ITEMS, false, {"GrowableArray<int>::_data"}},
    {JVM_CODE_HEAP_MEMORY, false, {"CodeHeap::_memory"}},
    {JVM_CODE_HEAP_MAP, false, {"CodeHeap::_segmap"}},
    {JVM_CODE_HEAP_SEGMENT_BITS, false, {"CodeHeap::_log2_segment_size"}},
    {JVM_SPACE_START, false, {"VirtualSpace::_low_boundary"}},
    {JVM_SPACE_END, false, {"VirtualSpace::_high_boundary"}},
    {JVM_BLOCK_IS_USED, false, {"HeapBlock::Header::_used"}},
    {JVM_BLOB_NAME, false, {"CodeBlob::_name"}},
    {JVM_BLOB_SIZE, false, {"CodeBlob::_size"}},
    {JVM_BLOB_FRAME_SIZE, false, {"CodeBlob::_frame_size"}},
    {JVM_BLOB_FRAME_COMPLETE, false, {"CodeBlob::_frame_complete_offset"}},
    {JVM_BLOB_CODE, true, {"CodeBlob::_code_begin"}},
    {JVM_BLOB_CODE_OFFSET, true, {"CodeBlob::_code_offset"}},
    {JVM_BLOB_DATA_OFFSET, false, {"CodeBlob::_data_offset"}},
    {JVM_BLOB_MUTABLE_DATA, true, {"CodeBlob::_mutable_data"}},
    {JVM_BLOB_MUTABLE_SIZE, true, {"CodeBlob::_mutable_data_size"}},
    {JVM_BLOB_RELOCATION_SIZE, true, {"CodeBlob::_relocation_size"}},
    {JVM_NMETHOD_METHOD, false, {"nmethod::_method", "CompiledMethod::_method"}},
    {JVM_NMETHOD_ID, false, {"nmethod::_compile_id"}},
    {JVM_NMETHOD_STUBS, false, {"nmethod::_stub_offset"}},
    {JVM_NMETHOD_ORIGINAL_PC, false, {"nmethod::_orig_pc_offset"}},
    {JVM_NMETHOD_METADATA, true, {"nmethod::_metadata_offset"}},
    {JVM_NMETHOD_PCS, false, {"nmethod::_scopes_pcs_offset"}},
    {JVM_NMETHOD_SCOPES,
     true,
     {"CompiledMethod::_scopes_data_begin", "nmethod::_scopes_data_begin"}},
    {JVM_NMETHOD_SCOPES_OFFSET, true, {"nmethod::_scopes_data_offset"}},
    {JVM_NMETHOD_DEPENDENCIES, true, {"nmethod::_dependencies_offset"}},
    {JVM_NMETHOD_IMMUTABLE_DATA, true, {"nmethod::_immutable_data"}},
    {JVM_NMETHOD_IMMUTABLE_SIZE, true, {"nmethod::_immutable_data_size"}},
    {JVM_METHOD_CONSTANT_PART, false, {"Method::_constMethod"}},
    {JVM_METHOD_POOL, false, {"ConstMethod::_constants"}},
    {JVM_METHOD_FLAGS, false, {"ConstMethod::_flags", "ConstMethod::_flags._flags"}},
    {JVM_METHOD_CODE_SIZE, false, {"ConstMethod::_code_size"}},
    {JVM_METHOD_NAME, false, {"ConstMethod::_name_index"}},
    {JVM_POOL_CLASS, false, {"ConstantPool::_pool_holder"}},
    {JVM_POOL_LENGTH, false, {"ConstantPool::_length"}},
    {JVM_POOL_SOURCE_FILE, true, {"ConstantPool::_source_file_name_index"}},
    {JVM_CLASS_NAME, false, {"Klass::_name"}},
    {JVM_CLASS_PARENT, false, {"Klass::_super"}},
    {JVM_CLASS_POOL, false, {"InstanceKlass::_constants"}},
    {JVM_CLASS_SOURCE_FILE, true, {"InstanceKlass::_source_file_name_index"}},
    {JVM_CLASS_FIELDS, true, {"InstanceKlass::_fields"}},
    {JVM_CLASS_FIELD_COUNT, true, {"InstanceKlass::_java_fields_count"}},
    {JVM_CLASS_FIELD_STREAM, true, {"InstanceKlass::_fieldinfo_stream"}},
    {JVM_SYMBOL_LENGTH, false, {"Symbol::_length"}},
    {JVM_SYMBOL_BYTES, false, {"Symbol::_body"}},
    {JVM_LIST_LENGTH, true, {"ThreadsList::_length"}},
    {JVM_LIST_THREADS, true, {"ThreadsList::_threads"}},
    {JVM_THREAD_NEXT, true, {"JavaThread::_next"}},
    {JVM_THREAD_OS_THREAD, false, {"JavaThread::_osthread", "Thread::_osthread"}},
    {JVM_THREAD_OBJECT, false, {"JavaThread::_threadObj"}},
    {JVM_THREAD_MOUNTED, true, {"JavaThread::_vthread"}},
    {JVM_THREAD_STACK_BASE, false, {"JavaThread::_stack_base", "Thread::_stack_base"}},
    {JVM_THREAD_STACK_SIZE, false, {"JavaThread::_stack_size", "Thread::_stack_size"}},
    {JVM_THREAD_PENDING_MONITOR,
     false,
     {"JavaThread::_current_pending_monitor", "Thread::_current_pending_monitor"}},
    {JVM_THREAD_WAITING_MONITOR,
     false,
     {"JavaThread::_current_waiting_monitor", "Thread::_current_waiting_monitor"}},
    {JVM_THREAD_OWNER_ID, true, {"JavaThread::_monitor_owner_id"}},
    {JVM_THREAD_LOCK_STACK, true, {"JavaThread::_lock_stack"}},
    {JVM_LOCK_STACK_TOP, true, {"LockStack::_top"}},
    {JVM_LOCK_STACK_BASE, true, {"LockStack::_base[0]"}},
    {JVM_OS_THREAD_ID, false, {"OSThread::_thread_id"}},
    {JVM_MONITOR_OBJECT, false, {"ObjectMonitor::_object"}},
    {JVM_MONITOR_OWNER, false, {"ObjectMonitor::_owner"}},
    {JVM_MONITOR_STACK_LOCKER, true, {"ObjectMonitor::_stack_locker"}},
    {JVM_HEAP_IS_COLLECTING,
     false,
     {"CollectedHeap::_is_gc_active", "CollectedHeap::_is_stw_gc_active"}},
    {JVM_HEAP_COLLECTIONS, false, {"CollectedHeap::_total_collections"}},
    {JVM_SIZE_OF_FLAG, false, {"Flag", "JVMFlag"}},
    {JVM_SIZE_OF_BLOCK, false, {"HeapBlock"}},
    {JVM_SIZE_OF_METHOD_CONSTANT_PART, false, {"ConstMethod"}},
    {JVM_SIZE_OF_POOL, false, {"ConstantPool"}},
};

_Static_assert(COUNT_OF(wanted) == JVM_FIELD_COUNT, "each field has a row");

/* VMStructEntry and VMTypeEntry, which are the same in every release that is known. */
struct struct_entry {
    uint64_t type, field, field_type;
    int32_t is_static;
    uint64_t offset, address;
};

struct type_entry {
    uint64_t type, parent;
    int32_t traits[3];
    uint64_t size;
};

struct search {
    uint64_t structs, types;
    struct jvm_layout layout;
};

static void read_name(struct remote remote, uint64_t address, char name[LONGEST_NAME])
{
    name[remote_read(remote, address, name, LONGEST_NAME - 1)] = '\0';
}

/* JVM_FIELD_COUNT if it is not wanted. */
static enum jvm_field field_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        for (size_t j = 0; j < COUNT_OF(wanted[i].names) && wanted[i].names[j]; j++)
            if (strcmp(wanted[i].names[j], name) == 0)
                return wanted[i].field;
    return JVM_FIELD_COUNT;
}

static uint8_t width_of(const char *type)
{
    static const struct {
        const char *type;
        uint8_t width;
    } narrow[] = {
        {"bool", 1},     {"u2", 2},           {"int16_t", 2},    {"uint16_t", 2},
        {"int", 4},      {"unsigned int", 4}, {"const uint", 4}, {"unsigned short", 2},
        {"uint32_t", 4}, {"u4", 4},           {"pid_t", 4},      {"OSThread::thread_id_t", 4}};
    for (size_t i = 0; i < COUNT_OF(narrow); i++)
        if (strcmp(type, narrow[i].type) == 0)
            return narrow[i].width;
    return sizeof(uint64_t);
}

static void note_field(struct remote remote, const struct struct_entry *entry,
                       struct jvm_layout *layout)
{
    char name[2 * LONGEST_NAME + 1], type[LONGEST_NAME];
    read_name(remote, entry->type, name);
    read_name(remote, entry->field, stpcpy(name + strlen(name), "::"));
    enum jvm_field field = field_named(name);
    if (field == JVM_FIELD_COUNT)
        return;
    read_name(remote, entry->field_type, type);
    layout->at[field] = entry->is_static ? entry->address : entry->offset;
    layout->width[field] = width_of(type);
    if (field == JVM_THREAD_OBJECT)
        layout->has_thread_handles = strcmp(type, "OopHandle") == 0;
}

static void search_tables(struct remote remote, struct remote_job *job)
{
    struct search *search = job->head;
    uint64_t table = 0;
    struct struct_entry entry;
    remote_read(remote, search->structs, &table, sizeof table);
    for (size_t i = 0;
         i < MOST_ENTRIES &&
         remote_read_all(remote, table + i * sizeof entry, &entry, sizeof entry) && entry.type;
         i++)
        note_field(remote, &entry, &search->layout);

    struct type_entry type;
    remote_read(remote, search->types, &table, sizeof table);
    for (size_t i = 0;
         i < MOST_ENTRIES && remote_read_all(remote, table + i * sizeof type, &type, sizeof type) &&
         type.type;
         i++) {
        char name[LONGEST_NAME];
        read_name(remote, type.type, name);
        enum jvm_field field = field_named(name);
        if (field != JVM_FIELD_COUNT) {
            search->layout.at[field] = type.size;
            search->layout.width[field] = sizeof type.size;
        }
    }
    remote_read(remote, search->layout.at[JVM_MAJOR_VERSION], &search->layout.release,
                sizeof search->layout.release);
}

static bool has_started(struct remote remote, const struct jvm_tables *tables)
{
    uint64_t mark = 0;
    return tables->start_mark && remote_read_all(remote, tables->start_mark, &mark, sizeof mark) &&
           mark;
}

bool jvm_layout_read(struct jvm_layout *layout, struct remote remote, struct jvm_tables *tables,
                     struct error *problem)
{
    /* Before JDK 9, HotSpot had numbers of its own. */
    enum { OWN_NUMBER_LESS_RELEASE = 17, MOST_FAILURES = 200 };
    bool had_started = has_started(remote, tables);
    if (tables->start_mark && !had_started)
        return false;
    struct search search = {tables->structs, .types = tables->types};
    struct remote_job job = {&search, .head_size = sizeof search};
    if (!remote_run(remote, search_tables, &job))
        return false;
    tables->start_mark = search.layout.at[JVM_ENTRY_RETURN];
    if (!had_started && tables->start_mark &&
        !(has_started(remote, tables) && remote_run(remote, search_tables, &job)))
        return false;
    if (!search.layout.release)
        return ++tables->failures >= MOST_FAILURES &&
               error_set(problem, "this JVM does not list its own structures");
    if (jvm_layout_has(&search.layout, JVM_CODE_HEAP))
        search.layout.release -= OWN_NUMBER_LESS_RELEASE;
    if (search.layout.release < OLDEST_RELEASE || search.layout.release > NEWEST_RELEASE)
        return error_set(problem, "stacktap knows HotSpot in JDK %d to %d, and this is %d",
                         OLDEST_RELEASE, NEWEST_RELEASE, (int)search.layout.release);
    if (!tables->start_mark && ++tables->failures < MOST_FAILURES)
        return false;
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (!wanted[i].is_optional && !jvm_layout_has(&search.layout, wanted[i].field))
            return error_set(problem, "this build of JDK %u does not list %s",
                             search.layout.release, wanted[i].names[0]);
    *layout = search.layout;
    return true;
}
