# Functions as assembly libraries write them. Each counts %rdi down, in a frame that it has aligned.
.macro function name
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
.endm
.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm
.macro count_down
1:  dec %rdi
    jnz 1b
.endm

function helper
    count_down
    ret
end helper

# Its helper leaves %rax alone, which no calling convention promises.
function in_scratch_register
    mov %rsp, %rax
    .cfi_def_cfa_register %rax
    sub $256, %rsp
    and $-128, %rsp
    call helper
    mov %rax, %rsp
    .cfi_def_cfa_register %rsp
    ret
end in_scratch_register

# The table is right, but the kernel does not copy what lies below the stack pointer.
function in_red_zone
    mov %rsp, %rax
    .cfi_def_cfa_register %rax
    push %rbp
    .cfi_offset %rbp, -16
    sub $256, %rsp
    and $-64, %rsp
    mov %rax, -8(%rsp)
    .cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8
    xor %eax, %eax
    xor %ebp, %ebp
    count_down
    mov -8(%rsp), %rax
    mov -8(%rax), %rbp
    mov %rax, %rsp
    .cfi_def_cfa %rsp, 8
    ret
end in_red_zone

# As OpenSSL's SHA-512: the frame has a second copy, and above it lies what earlier calls have left.
function widely_aligned
    mov %rsp, %rax
    .cfi_def_cfa_register %rax
    sub $32, %rsp
    and $-2048, %rsp
    mov %rax, (%rsp)
    mov %rax, -8(%rsp)
    .cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8
    xor %eax, %eax
    count_down
    mov -8(%rsp), %rsp
    .cfi_def_cfa %rsp, 8
    ret
end widely_aligned

# The table says that nothing happens to the stack.
function undescribed
    sub $32, %rsp
    mov %rbx, (%rsp)
    mov %rbp, 8(%rsp)
    mov %rsp, %rbx
    sub $1024, %rsp
    and $-512, %rsp
    xor %ebp, %ebp
    mov %rbp, (%rsp)
    count_down
    mov %rbx, %rsp
    mov (%rsp), %rbx
    mov 8(%rsp), %rbp
    add $32, %rsp
    ret
end undescribed

function overlooked_push
    mov $1, %eax
    push %rax
    count_down
    pop %rax
    ret
end overlooked_push

.section .note.GNU-stack, "", @progbits
