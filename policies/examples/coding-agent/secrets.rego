# Which paths and globs name files that hold credentials. Names compare in lower case, as on some file systems.
package countersign

import data.coding

secrets[list] := {name | some name in split(names, " ")} if some list, names in coding.secrets

is_secret(path) if {
	has_secret_name(original_of(path))
	not ends_with_any(path, secrets.public_endings)
}

original_of(path) := trim_suffix(path, ending) if {
	some ending in secrets.backup_endings
	endswith(path, ending)
} else := path

has_secret_name(path) if ends_with_any(path, secrets.endings)

has_secret_name(path) if {
	some name in split(path, "/")
	name in secrets.names
}

has_secret_name(path) if {
	some beginning in secrets.beginnings
	contains(path, beginning)
	some name in split(path, "/")
	startswith(name, beginning)
}

ends_with_any(text, endings) if {
	some ending in endings
	endswith(text, ending)
}

# The path is a secret, or a glob that is plainly aimed at one, such as `*.pem` or `.e*`.
names_secret(path, _) if is_secret(lower(path))

names_secret(path, true) if is_secret(replace(lower(path), "*", ""))

names_secret(path, true) if {
	some pattern in split(lower(path), "/")
	startswith(pattern, ".")
	some name in secrets.names
	could_match(fixed_ends(pattern), name)
}

may_be_secret(access, paths) if {
	some path in paths
	names_secret(path, access.glob)
}

may_be_secret(_, paths) if {
	some path in paths
	names := array.reverse(split(lower(path), "/"))
	often_holds_credentials(names[1], names[0])
}

may_be_secret(access, _) if {
	access.glob
	patterns := split(lower(access.path), "/")
	some at, pattern in patterns
	not is_broad(pattern, access.mode, count(patterns) - at)
	could_be_secret(pattern, fixed_ends(pattern), count(patterns) - at)
}

often_holds_credentials(folder, name) if {
	some pattern in secrets.doubtful
	some text in [name, concat("/", [folder, name])]
	wildcard_match(pattern, text)
}

# Source code lives in folders of this name too.
often_holds_credentials("secrets", name) if not contains(trim_suffix(name, ".txt"), ".")

# These reach no more than a recursive search does. The last argument counts from the end of the path, where it is 1.
is_broad(pattern, _, place) if {
	place > 1
	trim(pattern, "*") == ""
}

is_broad(pattern, mode, _) if {
	mode in {"search", "filter", "use"}
	trim_left(pattern, "*") in {"", ".json", ".toml", ".yaml", ".yml"}
	startswith(pattern, "*")
}

could_be_secret(_, ends, _) if {
	some name in secrets.names
	could_match(ends, name)
}

could_be_secret(_, ends, 1) if {
	some ending in secrets.endings
	endswith(ending, ends.tail)
}

could_be_secret(_, ends, _) if {
	ends.head != ""
	some beginning in secrets.beginnings
	startswith(beginning, ends.head)
}

could_be_secret(pattern, _, _) if {
	some beginning in secrets.beginnings
	contains(pattern, trim(beginning, ".-_"))
}

could_match(ends, name) if {
	startswith(name, ends.head)
	endswith(name, ends.tail)
}

# The text before a glob's first wildcard and after its last. Undefined if it has none.
fixed_ends(pattern) := {"head": pieces[0], "tail": pieces[count(pieces) - 1]} if {
	pieces := split(replace(replace(replace(pattern, "?", "*"), "[", "*"), "]", "*"), "*")
	count(pieces) > 1
}

# The patterns in a search's filter, such as `*.{ts,js}`. One that is too intricate to follow is null.
filter_patterns(filter) := [] if {
	filter in {null, ""}
} else := [concat("", [match[1], choice]) | some choice in split(match[2], ",")] if {
	is_string(filter)
	some match in regex.find_all_string_submatch_n(`^([^\s,{}]*)(?:\{([^\s{}]*)\})?$`, filter, 1)
} else := [null]

# In code, or in text that is typed to a program.
secrets_named_in(text) := {word |
	some match in regex.find_all_string_submatch_n(`(?:^|["'/ ])(\.\w[\w.-]*)|["']([\w./~-]+)["']`, text, -1)
	some word in array.slice(match, 1, 3)
	is_secret(lower(word))
}
