#include "filters/spans/blocking_call.h"

#include <string.h>

#include "filters/spans/runtime_code.h"
#include "format/support/memory.h"

/* Each list has patterns as the shell's, and ends with NULL. */

static const char *const scheduler[] = {
    "schedule*", "__schedule*", "io_schedule*", "__switch_to*", "context_switch", "perf_*", NULL};

/* For recordings that do not flag it: the kernel took the CPU away here. */
static const char *const preemptions[] = {"*cond_resched*", "preempt_schedule*", "irqentry_exit*",
                                          NULL};

static const char *const page_faults[] = {"*do_user_addr_fault", "*exc_page_fault", "do_page_fault",
                                          "do_mem_abort", NULL};

static const char *const system_call_prefixes[] = {"__x64_sys_", "__arm64_sys_", "__se_sys_",
                                                   "__do_sys_", NULL};

/* What follows the prefix in the name of a system call's handler; else NULL. */
static const char *system_call_name(const char *name)
{
    for (const char *const *prefix = system_call_prefixes; name && *prefix; prefix++)
        if (strncmp(name, *prefix, strlen(*prefix)) == 0)
            return name + strlen(*prefix);
    return NULL;
}

/* Or NULL. */
static const char *jvm_stall_name(const char *function)
{
    static const struct {
        const char *name, *functions[4];
    } stalls[] = {
        {"[safepoint]", {"SafepointSynchronize::block*", "SafepointMechanism::process*"}},
        {"[garbage collection]", {"MemAllocator::*allocate*", "*Heap::*allocat*"}},
        {"[monitor]", {"ObjectMonitor::enter*", "ObjectSynchronizer::*enter*"}},
        {"[compiler]", {"CompilationPolicy::*", "Deoptimization::*", "SharedRuntime::resolve*"}},
        {"[class loading]",
         {"SystemDictionary::*", "InstanceKlass::initialize_impl*", "InstanceKlass::link_class*"}},
    };
    for (size_t i = 0; i < PK_COUNT(stalls); i++)
        if (pk_matches_any(function, stalls[i].functions))
            return stalls[i].name;
    return NULL;
}

enum pk_code_role pk_code_role_of(uint32_t kind, const char *object, const char *function)
{
    if (kind == PK_OBJECT_MARKER)
        return PK_CODE_IGNORED;
    if (kind == PK_OBJECT_KERNEL || kind == PK_OBJECT_MODULE)
        return pk_matches_any(function, scheduler)     ? PK_CODE_IGNORED
               : pk_matches_any(function, preemptions) ? PK_CODE_PREEMPTION
               : pk_matches_any(function, page_faults) ? PK_CODE_FAULT
               : system_call_name(function)            ? PK_CODE_SYSTEM_CALL
                                                       : PK_CODE_OTHER_KERNEL;
    if (object && strcmp(object, "libjvm.so") == 0 && jvm_stall_name(function))
        return PK_CODE_JVM_STALL;
    return pk_is_runtime_code(object, function) ? PK_CODE_RUNTIME : PK_CODE_PROGRAM;
}

void pk_wait_walk_meet(struct pk_wait_walk *walk, enum pk_code_role role, uint32_t id,
                       const char *name)
{
    if (role == PK_CODE_IGNORED)
        return;
    walk->was_preempted |= role == PK_CODE_PREEMPTION && !walk->kernel;
    uint32_t *innermost = role >= PK_CODE_RUNTIME ? &walk->user : &walk->kernel;
    *innermost = *innermost ?: id;
    if (role == PK_CODE_FAULT)
        walk->has_faulted = true;
    else if (role == PK_CODE_SYSTEM_CALL)
        walk->system_call = system_call_name(name);
    else if (role == PK_CODE_RUNTIME && name)
        walk->runtime = name;
    else if (role == PK_CODE_JVM_STALL)
        walk->stall = jvm_stall_name(name);
    else if (role == PK_CODE_PROGRAM)
        walk->program = id;
}

const char *pk_wait_walk_call(const struct pk_wait_walk *walk)
{
    if (walk->has_faulted)
        return "[page fault]";
    if (walk->stall)
        return walk->stall;
    /* Without the program's function, the runtime's outermost is only where the thread began. */
    const char *call = walk->program ? walk->runtime : NULL;
    return walk->system_call && (!call || strcmp(call, "syscall") == 0) ? walk->system_call : call;
}
