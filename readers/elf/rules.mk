LIBS += -ldeflate

# The libraries that are loaded on demand. Each soname is looked up as its user is compiled, so that
# it goes with the headers.
SONAMES = $(foreach name,Zydis capstone debuginfod,-DPK_SONAME_$(name)='"$(call soname,$(name))"')
$(addprefix $(BUILD)/readers/elf/,instructions.o debuginfod.o): private PK_CPPFLAGS += $(SONAMES)
