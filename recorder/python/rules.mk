# The BPF program is compiled by clang, whatever CC is, and becomes an array of bytes in pkrec.

BPF_CC ?= clang
BPF_SOURCE := recorder/python/capture.bpf.c
OBJECTS := $(filter-out $(BUILD)/$(BPF_SOURCE:.c=.o),$(OBJECTS))

# Its maps are described by its debug data. Of asm/ it needs only types, which all machines share.
$(BUILD)/generated/python_capture.inc: $(BPF_SOURCE) $(addprefix readers/runtimes/python/,walk.h capture.h)
	@mkdir -p $(@D)
	$(BPF_CC) -target bpf -O2 -g -fdebug-compilation-dir=. -ffreestanding -Wall $(if $(WERROR),-Werror) -I. \
		-DPK_FOR_$(firstword $(subst -, ,$(shell $(CC) -dumpmachine))) \
		$(addprefix -idirafter ,$(wildcard /usr/include/*-linux-gnu)) -c $< -o $(@:.inc=.bpf.o)
	od -An -v -tu1 $(@:.inc=.bpf.o) | sed 's/[0-9][0-9]*/&,/g' > $@

GENERATED += $(BUILD)/generated/python_capture.inc
