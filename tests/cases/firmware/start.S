# Paints the stack, runs main, and prints how many bytes of it were written.
        .text
        .globl  _start
_start:
        .option push
        .option norelax
        la      gp, __global_pointer$
        .option pop
        la      sp, stack_top
        call    paint
        call    main
        mv      s0, a0
        call    used
        la      a1, result
        sw      a0, 0(a1)
        li      a0, 1
        li      a2, 4
        li      a7, 64
        ecall
        mv      a0, s0
        li      a7, 93
        ecall
1:      j       1b

paint:  la      a0, stack
        li      a1, 0xa5
1:      sb      a1, 0(a0)
        addi    a0, a0, 1
        bne     a0, sp, 1b
        ret

used:   la      a0, stack
        li      a1, 0xa5
1:      lbu     a2, 0(a0)
        bne     a2, a1, 2f
        addi    a0, a0, 1
        bne     a0, sp, 1b
2:      sub     a0, sp, a0
        ret

        .bss
result: .zero   4
        .balign 16
stack:  .zero   65536
stack_top:
