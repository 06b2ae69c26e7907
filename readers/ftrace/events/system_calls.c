#include "readers/ftrace/events/system_calls.h"

#include <assert.h>

#include "format/support/scanner.h"

/* Names in the order of their numbers. "N:" says that the next is number N. */

static const char X86_64_CALLS[] =
    "read write open close stat fstat lstat poll lseek mmap mprotect munmap brk rt_sigaction "
    "rt_sigprocmask rt_sigreturn ioctl pread64 pwrite64 readv writev access pipe select "
    "sched_yield mremap msync mincore madvise shmget shmat shmctl dup dup2 pause nanosleep "
    "getitimer alarm setitimer getpid sendfile socket connect accept sendto recvfrom sendmsg "
    "recvmsg shutdown bind 50: listen getsockname getpeername socketpair setsockopt getsockopt "
    "clone fork vfork execve exit wait4 kill uname semget semop semctl shmdt msgget msgsnd msgrcv "
    "msgctl fcntl flock fsync fdatasync truncate ftruncate getdents getcwd chdir fchdir rename "
    "mkdir rmdir creat link unlink symlink readlink chmod fchmod chown fchown lchown umask "
    "gettimeofday getrlimit getrusage sysinfo 100: times ptrace getuid syslog getgid setuid "
    "setgid geteuid getegid setpgid getppid getpgrp setsid setreuid setregid getgroups setgroups "
    "setresuid getresuid setresgid getresgid getpgid setfsuid setfsgid getsid capget capset "
    "rt_sigpending rt_sigtimedwait rt_sigqueueinfo rt_sigsuspend sigaltstack utime mknod uselib "
    "personality ustat statfs fstatfs sysfs getpriority setpriority sched_setparam sched_getparam "
    "sched_setscheduler sched_getscheduler sched_get_priority_max sched_get_priority_min "
    "sched_rr_get_interval mlock 150: munlock mlockall munlockall vhangup modify_ldt pivot_root "
    "_sysctl prctl arch_prctl adjtimex setrlimit chroot sync acct settimeofday mount umount2 "
    "swapon swapoff reboot sethostname setdomainname iopl ioperm create_module init_module "
    "delete_module get_kernel_syms query_module quotactl nfsservctl getpmsg putpmsg afs_syscall "
    "tuxcall security gettid readahead setxattr lsetxattr fsetxattr getxattr lgetxattr fgetxattr "
    "listxattr llistxattr flistxattr removexattr lremovexattr fremovexattr 200: tkill time futex "
    "sched_setaffinity sched_getaffinity set_thread_area io_setup io_destroy io_getevents "
    "io_submit io_cancel get_thread_area lookup_dcookie epoll_create epoll_ctl_old epoll_wait_old "
    "remap_file_pages getdents64 set_tid_address restart_syscall semtimedop fadvise64 "
    "timer_create timer_settime timer_gettime timer_getoverrun timer_delete clock_settime "
    "clock_gettime clock_getres clock_nanosleep exit_group epoll_wait epoll_ctl tgkill utimes "
    "vserver mbind set_mempolicy get_mempolicy mq_open mq_unlink mq_timedsend mq_timedreceive "
    "mq_notify mq_getsetattr kexec_load waitid add_key request_key 250: keyctl ioprio_set "
    "ioprio_get inotify_init inotify_add_watch inotify_rm_watch migrate_pages openat mkdirat "
    "mknodat fchownat futimesat newfstatat unlinkat renameat linkat symlinkat readlinkat fchmodat "
    "faccessat pselect6 ppoll unshare set_robust_list get_robust_list splice tee sync_file_range "
    "vmsplice move_pages utimensat epoll_pwait signalfd timerfd_create eventfd fallocate "
    "timerfd_settime timerfd_gettime accept4 signalfd4 eventfd2 epoll_create1 dup3 pipe2 "
    "inotify_init1 preadv pwritev rt_tgsigqueueinfo perf_event_open recvmmsg 300: fanotify_init "
    "fanotify_mark prlimit64 name_to_handle_at open_by_handle_at clock_adjtime syncfs sendmmsg "
    "setns getcpu process_vm_readv process_vm_writev kcmp finit_module sched_setattr "
    "sched_getattr renameat2 seccomp getrandom memfd_create kexec_file_load bpf execveat "
    "userfaultfd membarrier mlock2 copy_file_range preadv2 pwritev2 pkey_mprotect pkey_alloc "
    "pkey_free statx io_pgetevents rseq uretprobe uprobe ";

static const char I386_CALLS[] =
    "restart_syscall exit fork read write open close waitpid creat link unlink execve chdir time "
    "mknod chmod lchown break oldstat lseek getpid mount umount setuid getuid stime ptrace alarm "
    "oldfstat pause utime stty gtty access nice ftime sync kill rename mkdir rmdir dup pipe times "
    "prof brk setgid getgid signal geteuid 50: getegid acct umount2 lock ioctl fcntl mpx setpgid "
    "ulimit oldolduname umask chroot ustat dup2 getppid getpgrp setsid sigaction sgetmask "
    "ssetmask setreuid setregid sigsuspend sigpending sethostname setrlimit getrlimit getrusage "
    "gettimeofday settimeofday getgroups setgroups select symlink oldlstat readlink uselib swapon "
    "reboot readdir mmap munmap truncate ftruncate fchmod fchown getpriority setpriority profil "
    "statfs 100: fstatfs ioperm socketcall syslog setitimer getitimer stat lstat fstat olduname "
    "iopl vhangup idle vm86old wait4 swapoff sysinfo ipc fsync sigreturn clone setdomainname "
    "uname modify_ldt adjtimex mprotect sigprocmask create_module init_module delete_module "
    "get_kernel_syms quotactl getpgid fchdir bdflush sysfs personality afs_syscall setfsuid "
    "setfsgid _llseek getdents _newselect flock msync readv writev getsid fdatasync _sysctl 150: "
    "mlock munlock mlockall munlockall sched_setparam sched_getparam sched_setscheduler "
    "sched_getscheduler sched_yield sched_get_priority_max sched_get_priority_min "
    "sched_rr_get_interval nanosleep mremap setresuid getresuid vm86 query_module poll nfsservctl "
    "setresgid getresgid prctl rt_sigreturn rt_sigaction rt_sigprocmask rt_sigpending "
    "rt_sigtimedwait rt_sigqueueinfo rt_sigsuspend pread64 pwrite64 chown getcwd capget capset "
    "sigaltstack sendfile getpmsg putpmsg vfork ugetrlimit mmap2 truncate64 ftruncate64 stat64 "
    "lstat64 fstat64 lchown32 getuid32 200: getgid32 geteuid32 getegid32 setreuid32 setregid32 "
    "getgroups32 setgroups32 fchown32 setresuid32 getresuid32 setresgid32 getresgid32 chown32 "
    "setuid32 setgid32 setfsuid32 setfsgid32 pivot_root mincore madvise getdents64 fcntl64 224: "
    "gettid readahead setxattr lsetxattr fsetxattr getxattr lgetxattr fgetxattr listxattr "
    "llistxattr flistxattr removexattr lremovexattr fremovexattr tkill sendfile64 futex "
    "sched_setaffinity sched_getaffinity set_thread_area get_thread_area io_setup io_destroy "
    "io_getevents io_submit io_cancel 250: fadvise64 252: exit_group lookup_dcookie epoll_create "
    "epoll_ctl epoll_wait remap_file_pages set_tid_address timer_create timer_settime "
    "timer_gettime timer_getoverrun timer_delete clock_settime clock_gettime clock_getres "
    "clock_nanosleep statfs64 fstatfs64 tgkill utimes fadvise64_64 vserver mbind get_mempolicy "
    "set_mempolicy mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr "
    "kexec_load waitid 286: add_key request_key keyctl ioprio_set ioprio_get inotify_init "
    "inotify_add_watch inotify_rm_watch migrate_pages openat mkdirat mknodat fchownat futimesat "
    "300: fstatat64 unlinkat renameat linkat symlinkat readlinkat fchmodat faccessat pselect6 "
    "ppoll unshare set_robust_list get_robust_list splice sync_file_range tee vmsplice move_pages "
    "getcpu epoll_pwait utimensat signalfd timerfd_create eventfd fallocate timerfd_settime "
    "timerfd_gettime signalfd4 eventfd2 epoll_create1 dup3 pipe2 inotify_init1 preadv pwritev "
    "rt_tgsigqueueinfo perf_event_open recvmmsg fanotify_init fanotify_mark prlimit64 "
    "name_to_handle_at open_by_handle_at clock_adjtime syncfs sendmmsg setns process_vm_readv "
    "process_vm_writev kcmp 350: finit_module sched_setattr sched_getattr renameat2 seccomp "
    "getrandom memfd_create bpf execveat socket socketpair bind connect listen accept4 getsockopt "
    "setsockopt getsockname getpeername sendto sendmsg recvfrom recvmsg shutdown userfaultfd "
    "membarrier mlock2 copy_file_range preadv2 pwritev2 pkey_mprotect pkey_alloc pkey_free statx "
    "arch_prctl io_pgetevents rseq 393: semget semctl shmget shmctl shmat shmdt msgget 400: "
    "msgsnd msgrcv msgctl clock_gettime64 clock_settime64 clock_adjtime64 clock_getres_time64 "
    "clock_nanosleep_time64 timer_gettime64 timer_settime64 timerfd_gettime64 timerfd_settime64 "
    "utimensat_time64 pselect6_time64 ppoll_time64 416: io_pgetevents_time64 recvmmsg_time64 "
    "mq_timedsend_time64 mq_timedreceive_time64 semtimedop_time64 rt_sigtimedwait_time64 "
    "futex_time64 sched_rr_get_interval_time64 ";

static const char ARM64_CALLS[] =
    "io_setup io_destroy io_submit io_cancel io_getevents setxattr lsetxattr fsetxattr getxattr "
    "lgetxattr fgetxattr listxattr llistxattr flistxattr removexattr lremovexattr fremovexattr "
    "getcwd lookup_dcookie eventfd2 epoll_create1 epoll_ctl epoll_pwait dup dup3 fcntl "
    "inotify_init1 inotify_add_watch inotify_rm_watch ioctl ioprio_set ioprio_get flock mknodat "
    "mkdirat unlinkat symlinkat linkat renameat umount2 mount pivot_root nfsservctl statfs "
    "fstatfs truncate ftruncate fallocate faccessat chdir 50: fchdir chroot fchmod fchmodat "
    "fchownat fchown openat close vhangup pipe2 quotactl getdents64 lseek read write readv writev "
    "pread64 pwrite64 preadv pwritev sendfile pselect6 ppoll signalfd4 vmsplice splice tee "
    "readlinkat newfstatat fstat sync fsync fdatasync sync_file_range timerfd_create "
    "timerfd_settime timerfd_gettime utimensat acct capget capset personality exit exit_group "
    "waitid set_tid_address unshare futex set_robust_list 100: get_robust_list nanosleep "
    "getitimer setitimer kexec_load init_module delete_module timer_create timer_gettime "
    "timer_getoverrun timer_settime timer_delete clock_settime clock_gettime clock_getres "
    "clock_nanosleep syslog ptrace sched_setparam sched_setscheduler sched_getscheduler "
    "sched_getparam sched_setaffinity sched_getaffinity sched_yield sched_get_priority_max "
    "sched_get_priority_min sched_rr_get_interval restart_syscall kill tkill tgkill sigaltstack "
    "rt_sigsuspend rt_sigaction rt_sigprocmask rt_sigpending rt_sigtimedwait rt_sigqueueinfo "
    "rt_sigreturn setpriority getpriority reboot setregid setgid setreuid setuid setresuid "
    "getresuid setresgid 150: getresgid setfsuid setfsgid times setpgid getpgid getsid setsid "
    "getgroups setgroups uname sethostname setdomainname getrlimit setrlimit getrusage umask "
    "prctl getcpu gettimeofday settimeofday adjtimex getpid getppid getuid geteuid getgid getegid "
    "gettid sysinfo mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr msgget "
    "msgctl msgrcv msgsnd semget semctl semtimedop semop shmget shmctl shmat shmdt socket "
    "socketpair 200: bind listen accept connect getsockname getpeername sendto recvfrom "
    "setsockopt getsockopt shutdown sendmsg recvmsg readahead brk munmap mremap add_key "
    "request_key keyctl clone execve mmap fadvise64 swapon swapoff mprotect msync mlock munlock "
    "mlockall munlockall mincore madvise remap_file_pages mbind get_mempolicy set_mempolicy "
    "migrate_pages move_pages rt_tgsigqueueinfo perf_event_open accept4 recvmmsg 260: wait4 "
    "prlimit64 fanotify_init fanotify_mark name_to_handle_at open_by_handle_at clock_adjtime "
    "syncfs setns sendmmsg process_vm_readv process_vm_writev kcmp finit_module sched_setattr "
    "sched_getattr renameat2 seccomp getrandom memfd_create bpf execveat userfaultfd membarrier "
    "mlock2 copy_file_range preadv2 pwritev2 pkey_mprotect pkey_alloc pkey_free statx "
    "io_pgetevents rseq kexec_file_load ";

/* Since Linux 5.1 a new call has one number everywhere. */
static const char COMMON_CALLS[] =
    "424: pidfd_send_signal io_uring_setup io_uring_enter io_uring_register open_tree move_mount "
    "fsopen fsconfig fsmount fspick pidfd_open clone3 close_range openat2 pidfd_getfd faccessat2 "
    "process_madvise epoll_pwait2 mount_setattr quotactl_fd landlock_create_ruleset "
    "landlock_add_rule landlock_restrict_self memfd_secret process_mrelease futex_waitv 450: "
    "set_mempolicy_home_node cachestat fchmodat2 map_shadow_stack futex_wake futex_wait "
    "futex_requeue statmount listmount lsm_get_self_attr lsm_set_self_attr lsm_list_modules mseal "
    "setxattrat getxattrat listxattrat removexattrat open_tree_attr file_getattr file_setattr "
    "listns rseq_slice_yield ";

static const char *const CALLS[PK_CALL_ABIS] = {[PK_CALLS_UNKNOWN] = "",
                                                [PK_CALLS_X86_64] = X86_64_CALLS,
                                                [PK_CALLS_I386] = I386_CALLS,
                                                [PK_CALLS_ARM64] = ARM64_CALLS};

struct call {
    int64_t number;
    struct pk_bytes name;
};

/* The call that has the number or the name of `wanted`. */
static struct call find(enum pk_call_abi abi, struct call wanted)
{
    assert(abi < PK_CALL_ABIS);
    const char *lists[] = {CALLS[abi], abi == PK_CALLS_UNKNOWN ? "" : COMMON_CALLS};
    struct call call = {0};
    for (size_t i = 0; i < PK_COUNT(lists); i++) {
        struct pk_bytes rest = pk_text_of(lists[i]);
        while ((call.name = pk_text_take_field(&rest)).size) {
            if (pk_is_digit(*call.name.data))
                call.number = strtol(call.name.data, NULL, 10);
            else if (wanted.name.data ? pk_text_is(call.name, wanted.name.data)
                                      : call.number == wanted.number)
                return call;
            else
                call.number++;
        }
    }
    return (struct call){.number = -1};
}

enum pk_call_abi pk_call_abi_of(const char *arch)
{
    if (!strcmp(arch, "x86_64"))
        return PK_CALLS_X86_64;
    if (!strcmp(arch, "aarch64") || !strcmp(arch, "arm64"))
        return PK_CALLS_ARM64;
    return *arch == 'i' && pk_text_ends(pk_text_of(arch), "86") ? PK_CALLS_I386 : PK_CALLS_UNKNOWN;
}

struct pk_bytes pk_system_call_name(enum pk_call_abi abi, int64_t number)
{
    return find(abi, (struct call){.number = number}).name;
}

int64_t pk_system_call_number(enum pk_call_abi abi, const char *name)
{
    return find(abi, (struct call){.name = pk_text_of(name)}).number;
}

const char *pk_system_call_of_handler(const char *handler)
{
    static const char *const renamed[][2] = {{"newstat", "stat"},          {"newlstat", "lstat"},
                                             {"newfstat", "fstat"},        {"newuname", "uname"},
                                             {"sendfile64", "sendfile"},   {"umount", "umount2"},
                                             {"fadvise64_64", "fadvise64"}};
    for (size_t i = 0; i < PK_COUNT(renamed); i++)
        if (!strcmp(handler, renamed[i][0]))
            return renamed[i][1];
    return handler;
}
