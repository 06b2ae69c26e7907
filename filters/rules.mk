# The column loops repay the vectoriser.
$(addprefix $(BUILD)/filters/select/,marks.o summary.o): PK_CFLAGS += $(VECTORISE)
