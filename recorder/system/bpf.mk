# Each NAME.bpf.c is compiled by clang, whatever CC is, and becomes the array of bytes NAME.bpf.inc.

BPF_CC ?= clang
BPF_SOURCES := $(filter %.bpf.c,$(SOURCES))
OBJECTS := $(filter-out %.bpf.o,$(OBJECTS))
GENERATED += $(patsubst %.c,$(BUILD)/generated/%.inc,$(notdir $(BPF_SOURCES)))
vpath %.bpf.c $(dir $(BPF_SOURCES))

# Its maps are described by its debug data. Of asm/ it needs only types, which all machines share.
$(BUILD)/generated/%.bpf.inc: %.bpf.c
	@mkdir -p $(@D)
	$(BPF_CC) -target bpf -O2 -g -fdebug-compilation-dir=. -ffreestanding -Wall $(if $(WERROR),-Werror) -I. \
		-DPK_FOR_$(firstword $(subst -, ,$(shell $(CC) -dumpmachine))) $(BPF_FLAGS) -MMD -MP -MT $@ \
		$(addprefix -idirafter ,$(wildcard /usr/include/*-linux-gnu)) -c $< -o $(@:.inc=.o)
	od -An -v -tu1 $(@:.inc=.o) | sed 's/[0-9][0-9]*/&,/g' > $@

# Atomic operations other than addition, which came with Linux 5.12.
$(BUILD)/generated/syscalls.bpf.inc: private BPF_FLAGS := -mcpu=v3

-include $(wildcard $(BUILD)/generated/*.bpf.d)
