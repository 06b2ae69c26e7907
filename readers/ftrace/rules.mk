# These libraries' headers lie in folders of their own, whose names differ between distributions.
PK_CPPFLAGS += $(patsubst -I%,-isystem %,$(foreach name,libtraceevent libtracefs,\
	$(shell pkg-config --cflags-only-I $(name) 2>/dev/null)))
