# libtraceevent's headers lie in a folder of their own, and libtracefs includes them by bare name.
PK_CPPFLAGS += $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I libtraceevent 2>/dev/null))
