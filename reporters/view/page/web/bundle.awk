# Joins the modules into one script, since a page that is one file can import nothing. Each keeps
# its own scope, and runs when it is first imported. They use only `import { a, b } from "./x.js"`
# and `export` before a declaration, and their imports have no cycles.

function end_module() {
    print "return { " exports "};\n},"
}

BEGIN { print "const MODULES = {" }

FNR == 1 {
    if (NR > 1)
        end_module()
    exports = ""
    print "\"./" parts[split(FILENAME, parts, "/")] "\": () => {"
}

/^import / { importing = sub(/^import/, "const") }

importing && sub(/ from /, " = load(") {
    sub(/;$/, ");")
    importing = 0
}

sub(/^export /, "") {
    match($2, /^[A-Za-z0-9_]+/)
    exports = exports substr($2, 1, RLENGTH) ", "
}

# Comments that have lines to themselves stay in the sources.
/^ *(\/\/|\/\*\*.*\*\/$)/ && !/\*\/.*[^\/]$/ { next }
/^ *\/\*\*$/, /\*\/$/ { next }

{ print }

END {
    end_module()
    print "};\nconst loaded = {};"
    print "const load = (name) => (loaded[name] ??= MODULES[name]());\nload(\"./main.js\");"
}
