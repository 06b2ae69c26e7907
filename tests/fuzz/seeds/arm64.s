# arm64 code as numbers, so that the x86-64 assembler makes the file. It is never run.
.macro function name
    .globl \name
    .type \name, @function
\name:
.endm
.macro stop
stop\@:
.endm

function _start
    stop
    .long 0x94000001    # bl
    .size _start, . - _start

function framed
    .cfi_startproc simple
    .cfi_return_column 30
    .cfi_def_cfa 31, 0
    stop
    .long 0xa9be7bfd    # stp x29, x30, [sp, -32]!
    .cfi_def_cfa_offset 32
    .cfi_offset 29, -32
    .cfi_offset 30, -24
    .cfi_offset 19, -16
    .long 0x910003fd    # mov x29, sp
    .long 0xb4000040    # cbz x0, . + 8
    .long 0x94000004    # bl no_table
    stop
    .cfi_escape 0x0f, 2, 0x8f, 32
    .long 0xa8c27bfd    # ldp x29, x30, [sp], 32
    stop
    .long 0xd65f03c0    # ret
    .long 0xd4200000    # brk 0
    .cfi_endproc
    .size framed, . - framed

function no_table
    stop
    .long 0xd503201f    # nop
    stop
    .long 0xd61f0220    # br x17
    .size no_table, . - no_table

function signal_return
    stop
    .long 0xd2801168    # mov x8, 139
    stop
    .long 0xd4000001    # svc 0
    .size signal_return, . - signal_return

.section .plt.arm64, "ax"
    stop
    .long 0xd503245f    # bti c
    .long 0x90000010    # adrp x16, .
    .long 0xf9400211    # ldr x17, [x16]
    .long 0xd61f0220    # br x17
