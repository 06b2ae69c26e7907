LIBS += -ldeflate

# The libraries that are loaded on demand. Each soname is looked up as its user is compiled, so that
# it goes with the headers.
SONAMES = $(foreach name,Zydis capstone debuginfod,-DPK_SONAME_$(name)='"$(call soname,$(name))"')
$(addprefix $(BUILD)/readers/,code/instructions.o files/debuginfod.o): private PK_CPPFLAGS += $(SONAMES)

# These loops run for every sample.
$(addprefix $(BUILD)/readers/perf/,records/record.o decode/samples.o decode/resolver.o decode/chain.o): \
	PK_CFLAGS += $(VECTORISE)
