LIBS += -ldeflate

# The libraries that are loaded on demand. Each soname is looked up as its user is compiled, so that
# it goes with the headers.
SONAMES = $(foreach name,Zydis capstone debuginfod pfm bpf,-DPK_SONAME_$(name)='"$(call soname,$(name))"')
$(addprefix $(BUILD)/,readers/code/instructions.o readers/files/debuginfod.o recorder/events/libpfm.o \
	recorder/system/libbpf.o): \
	private PK_CPPFLAGS += $(SONAMES)

# These loops run for every sample.
$(addprefix $(BUILD)/readers/,perf/records/record.o perf/decode/samples.o perf/decode/chain.o process/resolver.o): \
	PK_CFLAGS += $(VECTORISE)
