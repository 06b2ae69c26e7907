#compdef @COMMANDS@
# Completes a pk command's options from its own --help, and otherwise file names.
_gnu_generic
