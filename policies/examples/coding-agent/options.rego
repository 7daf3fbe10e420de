# Reads a command's words as its program would, from the program's entry in `programs/data.json`:
#
#   letters          options of one letter and no value, which can be joined as in `-la`
#   flags            whole options with no value, or with any ending if they end in `*`
#   values           for each kind of value, the options that take one
#   operands         the kind of each other word; the final kind repeats
#   last             the kind of the final operand, if it differs
#   in_place         flags with which the program edits the files that it would otherwise read
#   wildcards        no option is harmful, so a glob that could expand to one is allowed
#   needs_arguments  with none it does something else, such as print the environment
#   patches          it must be given a patch as text
#   runs             it runs project code
package countersign

# Each word's `{at, kind, value}`. The kind is "flag" for a plain option, and "none" for whatever the entry lacks.
arguments_of(words, entry) := array.concat(
	[option_argument(words, at, options[at]) | some at, role in roles; role == "option"],
	operand_arguments(words, [at | some at, role in roles; role == "operand"], operand_kinds(entry, words, given), entry),
) if {
	options := [read_option(word, entry) | some word in words]
	end := min(array.concat([count(words)], [at | some at, word in words; word == "--"; not is_value(options, at)]))
	roles := [role_of(options, at, end) | some at, _ in words]
	given := {options[at].kind | some at, role in roles; role == "option"}
}

is_value(options, at) if {
	at > 0
	options[at - 1].next
}

role_of(options, at, end) := "operand" if {
	at > end
} else := "value" if {
	at == end
} else := "value" if {
	is_value(options, at)
} else := "operand" if {
	options[at] == null
} else := "option"

option_argument(words, at, option) := {"at": at, "kind": option.kind, "value": option.value} if {
	not option.next
} else := {"at": at + 1, "kind": option.kind, "value": words[at + 1]} if {
	plain_value(words[at + 1])
} else := {"at": at, "kind": "none", "value": words[at]}

# A value that looks like an option may be one, and would then have a value of its own.
plain_value(value) if not startswith(value, "-")

plain_value(value) if regex.match(`^-([0-9]*|[^\w-].*|-[^\w].*)$`, value)

read_option(word, entry) := null if {
	not is_option(word)
} else := {"kind": "flag", "value": word} if {
	is_flag(word, entry)
} else := {"kind": name, "next": true} if {
	name := value_kind(word, entry)
} else := {"kind": value_kind(name, entry), "value": substring(word, count(name) + 1, -1)} if {
	startswith(word, "--")
	name := split(word, "=")[0]
} else := option if {
	option := short_option(after_letters(word, entry), entry)
} else := {"kind": "none", "value": word}

is_option(word) if {
	startswith(word, "-")
	word != "-"
}

after_letters(word, entry) := trim_left(substring(word, 1, -1), object.get(entry, "letters", ""))

short_option(rest, entry) := {"kind": value_kind(concat("", ["-", rest]), entry), "next": true} if {
	count(rest) == 1
} else := {"kind": value_kind(concat("", ["-", substring(rest, 0, 1)]), entry), "value": substring(rest, 1, -1)}

is_flag(word, entry) if after_letters(word, entry) == ""

is_flag(word, entry) if listed(word, entry.in_place)

is_flag(word, entry) if listed(word, entry.flags)

is_flag(word, entry) if {
	some flag in split(entry.flags, " ")
	endswith(flag, "*")
	startswith(word, trim_suffix(flag, "*"))
}

value_kind(option, entry) := [name | some name, options in entry.values; listed(option, options)][0]

# `grep -e x` and `sed -e x` have had their first operand.
operand_kinds(entry, words, given) := [in_place_kind(name, entry, words) |
	some name in object.get(entry, "operands", ["none"])
	not name in (given & {"pattern", "sed"})
]

in_place_kind(name, entry, words) := "edit" if {
	name == "read"
	some word in words
	listed(word, entry.in_place)
} else := name

operand_arguments(words, places, kinds, entry) := [{"at": at, "kind": name, "value": words[at]} |
	some number, at in places
	name := operand_kind(words[at], kinds[min([number, count(kinds) - 1])], count(places) - number, entry)
]

# Not every program stops reading options at `--`.
operand_kind(word, name, remaining, entry) := "none" if {
	is_option(word)
	not name in {"pattern", "text"}
} else := entry.last if {
	remaining == 1
} else := name
