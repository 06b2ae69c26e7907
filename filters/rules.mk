# The column loops repay the vectoriser.
$(addprefix $(BUILD)/filters/select/,marks.o scan.o summary.o): PK_CFLAGS += $(VECTORISE)
