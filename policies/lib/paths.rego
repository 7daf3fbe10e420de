# POSIX paths, resolved as text. Rules cannot see symbolic links.
package lib

default clean_path(_) := null

# An absolute path without `.`, `..` or repeated slashes.
clean_path(path) := concat("", ["/", concat("/", _surviving(segments))]) if {
	is_string(path)
	startswith(path, "/")
	every character in ["\\", "\u0000", "\n", "\r"] {
		not contains(path, character)
	}
	segments := [segment | some segment in split(path, "/"); not segment in {"", "."}]
	count(segments) <= 128
}

# A segment survives when the path never climbs above it later on.
_surviving(segments) := [segment |
	some at, segment in segments
	segment != ".."
	min(array.slice(depths, at, count(depths))) == depths[at]
] if {
	".." in segments
	steps := [object.get({"..": -1}, segment, 1) | some segment in segments]
	depths := [sum(array.slice(steps, 0, at + 1)) | some at, _ in steps]
} else := segments

default resolve_path(_, _) := null

# The path as seen from a folder. Only a shell knows where `~` is, so that is null.
resolve_path(_, path) := clean_path(path) if {
	is_string(path)
	startswith(path, "/")
}

resolve_path(folder, path) := clean_path(concat("/", [folder, path])) if {
	clean_path(folder) != null
	is_string(path)
	not substring(path, 0, 1) in {"", "/", "~"}
}

default path_within(_, _) := false

# Whether an absolute path is the folder or lies below it.
path_within(path, folder) if {
	inner := clean_path(path)
	outer := clean_path(folder)
	not null in {inner, outer}
	startswith(concat("", [inner, "/"]), concat("", [trim_suffix(outer, "/"), "/"]))
}
