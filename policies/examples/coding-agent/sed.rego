# The scripts of sed that only print and edit. Its `e`, `r` and `w` run commands and touch other files.
package countersign

# Some seds let a delimiter stand in brackets and others do not, so brackets that hold one are left out.
sed_regex(delimiter) := replace(
	`(\\.|[^D\\\[\n]|\[(\^?\]|\^?\[:[a-z]+:\]|\^[^D\[\]\n]|[^D\[\]\n^])(\[:[a-z]+:\]|[^D\[\]\n])*\])*`,
	"D", delimiter,
)

sed_substitution(delimiter) := concat("", [
	"s[", delimiter, "]", sed_regex(delimiter), "[", delimiter, "]",
	`(\\(?s:.)|[^\\\n`, delimiter, "])*[", delimiter, "][0-9gIipm]*",
])

sed_address := concat("", [`([0-9]+(~[0-9]+)?|\+[0-9]+|\$|/`, sed_regex("/"), "/I?)"])

sed_addresses := concat("", ["(", sed_address, "( *, *", sed_address, ")?)? *!? *"])

# The text of `a`, `c` and `i` runs to the end of its line.
sed_text := `[aci](\\(?s:.)|[^\\\n])*(\n|$)`

# Compiling is most of the cost, so the commonest scripts are tried first, and only the delimiters in use are compiled.
safe_sed(script) if {
	regex.match(`^([0-9,$]+[pdq];?)*$`, script)
} else if {
	marks := [mark | some mark in ["/", "|", "#", "@", ",", ":"]; contains(script, concat("", ["s", mark]))]
	commands := [sed_substitution(mark) | some mark in marks]
	command := concat("|", array.concat([`[=DGHNPdghlnpqx}]`], commands))
	statement := concat("", [sed_addresses, `(\{|`, sed_text, "|(", command, `)[ }]*([;\n]|$))`])
	regex.match(concat("", [`^([ \t\n;]*`, statement, `)*[ \t\n]*$`]), script)
}

# BSD sed takes the word after `-i` for a backup's suffix, and so the first file for the script.
misread_by_bsd_sed(command) if {
	not "-e" in command.words
	file := [argument.value | some argument in command.arguments; argument.kind == "edit"][0]
	could_write(file)
	not safe_sed(file)
}

could_write(script) if regex.match(`^(/[^/]*/|[0-9$,!I ])*w|[;{\n]`, script)

could_write(script) if {
	some match in regex.find_all_string_submatch_n(`^(?:/[^/]*/|[0-9$,!I ])*s(.)(.*)`, script, 1)
	some at, piece in split(match[2], match[1])
	at > 1
	regex.match(`^[0-9gIip]*w`, piece)
}
