# Code that compilers seldom write. It is never run. Each label called stop* is a place to stop.
.macro function name
    .globl \name
    .type \name, @function
\name:
.endm
.macro end name
    .size \name, . - \name
.endm
.macro stop
stop\@:
.endm

# No table covers these three: the entry, glibc's clone, and one whose epilogue must be read.
function _start
    stop
    call no_table
    hlt
end _start

function clone
    syscall
    stop
    test %rax, %rax
    jl 1f
    jz 1f
    ret
1:  ud2
end clone

function no_table
    push %rbx
    stop
    push %r12
    sub $24, %rsp
    stop
    test %edi, %edi
    jne 2f
    call elsewhere@plt
    stop
    jmp 1f
    int3
1:  add $16, %rsp
    lea 8(%rsp), %rsp
    pop %r12
    pop %rbx
    ret
2:  leave
    jmp *%rax
end no_table

# The frame's address is rsp + 16, by a detour through every operator.
function operators
    .cfi_startproc
    .cfi_escape 0x0f, 34, 0x92, 7, 0, 0x08, 9, 0x09, 1, 0x1c, 0x32, 0x1e, 0x0a, 0xff, 0, 0x1a
    .cfi_escape 0x30, 0x21, 0x31, 0x24, 0x31, 0x25, 0x22, 0x31, 0x32, 0x2a, 0x22, 0x32, 0x31, 0x2d
    .cfi_escape 0x22, 0x12, 0x06, 0x13, 0x23, 0
    .cfi_escape 0x10, 3, 2, 0x77, 0
    .cfi_escape 0x16, 12, 2, 0x76, 8
    nop
    stop
    ret
    .cfi_endproc
end operators

# As longjmp does, it keeps the caller's registers in others.
function switches_stacks
    .cfi_startproc
    .cfi_def_cfa %rdi, 0
    .cfi_register %rsp, %r8
    .cfi_register %rbp, %r9
    .cfi_val_offset %r13, 16
    .cfi_offset %r14, -40000
    .cfi_same_value %r15
    nop
    stop
    .cfi_remember_state
    .cfi_return_column %rdx
    nop
    .cfi_restore_state
    stop
    ret
    .cfi_endproc
end switches_stacks

function signal_return
    .cfi_startproc
    .cfi_signal_frame
    .cfi_def_cfa_offset 16
    nop
    stop
    syscall
    .cfi_endproc
end signal_return

function outermost
    .cfi_startproc
    .cfi_undefined %rip
    nop
    stop
    hlt
    .cfi_endproc
end outermost

.type chosen, @gnu_indirect_function
chosen:
    jmp chosen@plt
