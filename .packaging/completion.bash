# shellcheck shell=bash
# Completes a pk command's options, and their listed values, from its own --help.
_pk_complete() {
    local command=$1 word=$2 previous=$3 words
    if [[ $word == -* ]]; then
        words=$("$command" --help | sed -nE 's/^  (-.,|   ) (--[a-z0-9-]+).*/\2/p')
    elif [[ $previous == --?* ]]; then
        words=$("$command" --help | grep -F -m1 -A1 -e " $previous " |
            sed '2{/^ *-/d}' | grep -oE -m1 '[a-z_-]+((\||, | or )[a-z_-]+)+$|[a-z_-]+(\|[a-z_-]+)+' |
            sed -E 's/\||, | or / /g')
    fi
    mapfile -t COMPREPLY < <(compgen -W "${words:-}" -- "$word")
}
complete -o default -F _pk_complete pkrec pkread pkfilter pkmerge pksym pkreplay pkinfo pkscript \
    pkkeep pkreport pklatency pkdiff pkblocks pkannotate pktrace pkflame pkexport
