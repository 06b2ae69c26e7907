# A synthetic Go program, as small as one can be: the table of Go 1.20, and code that is never run.
.macro function label
    .globl \label
    .type \label, @function
\label:
    call systemstack
    call work
    .fill 6, 1, 0x90
    .size \label, . - \label
.endm

# Every function has one file and line, and its second half is inlined.
.macro record label, frame_sizes, flags
record_\label:
    .long \label - text, name_\label - names, 0, 0, \frame_sizes - values, zero - values
    .long line - values, 3, 0, 1
    .byte 0, \flags, 0, 4
    .long 0, 0, inlined - values, -1, -1, -1, 0
.endm

.hidden work, closure, systemstack, nanotime, preempt, sigreturn, goexit
text:
.irp label, work, closure, systemstack, nanotime, preempt, sigreturn, goexit
    function \label
.endr
text_end:

.section .gopclntab, "a"
table:
    .byte 0xf1, 0xff, 0xff, 0xff, 0, 0, 1, 8
    .quad 7, 1, 0, names - table, units - table, files - table, values - table, index - table
names:
name_work: .asciz "main.work"
name_closure: .asciz "main.work.func1"
name_systemstack: .asciz "runtime.systemstack"
name_nanotime: .asciz "runtime.nanotime1"
name_preempt: .asciz "runtime.asyncPreempt"
name_sigreturn: .asciz "runtime.sigreturn"
name_goexit: .asciz "runtime.goexit"
units: .long 0
files: .asciz "main.go"
values: .byte 0
zero: .byte 2, 16, 0
eight: .byte 18, 16, 0
line: .byte 20, 16, 0
inlined: .byte 0, 8, 2, 8, 0
index:
.irp label, work, closure, systemstack, nanotime, preempt, sigreturn, goexit
    .long \label - text, record_\label - index
.endr
    .long text_end - text, 0
    record work, eight, 0
    record closure, eight, 0
    record systemstack, zero, 6
    record nanotime, eight, 6
    record preempt, eight, 4
    record sigreturn, zero, 4
    record goexit, zero, 5
tree: .long 0, name_closure - names, 2, 1

.section .noptrdata, "aw"
    .quad table, names
    .fill 18, 8, 0
    .quad text, text_end, text
    .fill 17, 8, 0
    .quad tree
