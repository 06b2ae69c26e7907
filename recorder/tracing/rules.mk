# libtracefs's header includes libtraceevent's by its bare name.
PK_CPPFLAGS += $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I libtraceevent 2>/dev/null))
