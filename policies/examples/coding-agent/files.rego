# Judges `accesses`: each path that a tool or a command touches, with what it does there and the folders it starts from.
package countersign

import data.coding
import data.lib

block contains about("secret_file", "may hold credentials", access.path) if {
	not accesses_allowed
	some access in accesses
	access.mode in {"read", "search", "filter", "edit"}
	some path in spellings(access)
	names_secret(path, access.glob)
}

block contains about("outside_workspace", "is deleted outside the workspace", access.path) if {
	some access in accesses
	access.mode == "delete"
	surely_outside(access)
}

ask contains about(finding.code, explanations[finding.code], finding.path) if {
	some finding in findings
	finding.code != "none"
}

explanations := {
	"outside_workspace": "is outside the workspace, or unreadable",
	"secret_file": "may hold credentials",
	"deletion": "is deleted, which a person approves",
	"reviewed_file": "may be a hidden file or a build file, which can make other programs run code",
}

about(code, predicate, value) := {"code": code, "message": message} if {
	message := concat(" ", [substring(json.marshal(value), 0, 200), predicate])
}

findings := [{"code": objection(access, locations(access)), "path": access.path} | some access in accesses]

accesses_allowed if count([finding | some finding in findings; finding.code == "none"]) == count(accesses)

objection(access, paths) := "outside_workspace" if {
	not inside(paths)
} else := "deletion" if {
	access.mode == "delete"
} else := "secret_file" if {
	access.mode != "list"
	may_be_secret(access, paths)
} else := "reviewed_file" if {
	# An agent's shell may stay in a folder until its next call, which would then seem to write elsewhere.
	access.mode in {"write", "edit", "enter"}
	may_be_reviewed(access, paths)
} else := "none"

# One folder, or a list of them.
workspaces contains workspace if {
	walk(coding.workspace, [_, workspace])
	is_string(workspace)
}

locations(access) := {location(folder, access.path) | some folder in access.folders}

# Null where tools would disagree: some trim a path, and `C:/` is not relative on Windows.
location(folder, path) := lib.resolve_path(folder, path) if {
	is_string(path)
	trim_space(path) == path
	substring(path, 1, 2) != ":/"
} else := null

# The path as written counts too, since `~/.ssh` has no location.
spellings(access) := {trim_space(path) | some path in (locations(access) | {access.path}); is_string(path)}

inside(paths) if {
	count(paths) > 0
	every path in paths {
		count(below_workspace(path)) > 0
	}
}

surely_outside(access) if {
	is_string(access.path)
	split(access.path, "/")[0] in {"~", "$HOME", "${HOME}"}
}

surely_outside(access) if {
	every path in locations(access) {
		path != null
		count(below_workspace(path)) == 0
	}
}

# For each workspace that holds the path, the names that lead from there to it.
below_workspace(path) := [array.slice(names, count(root), count(names)) |
	is_string(path)
	names := split(path, "/")
	some workspace in workspaces
	root := split(trim_right(workspace, "/"), "/")
	every at, pattern in root {
		folder_matches(names[at], pattern)
	}
]

folder_matches(name, pattern) if name == pattern

# As in a shell, `*` does not match a hidden folder.
folder_matches(name, pattern) if {
	contains(pattern, "*")
	not startswith(name, ".")
	name != "**"
	wildcard_match(pattern, name)
}

# For a pattern with at most one `*`.
wildcard_match(pattern, name) if pattern == name

wildcard_match(pattern, name) if {
	[head, tail] := split(pattern, "*")
	startswith(name, head)
	endswith(trim_prefix(name, head), tail)
}

may_be_reviewed(access, _) if access.glob

may_be_reviewed(_, paths) if {
	some path in paths
	some names in below_workspace(path)
	some name in names
	is_reviewed(lower(name))
}

# A name that starts with `-` would become an option when a glob matches it.
is_reviewed(name) if substring(name, 0, 1) in {".", "-"}

is_reviewed(name) if listed(name, coding.reviewed_names)

# Lists of names in the data are written with spaces between them.
listed(name, names) if {
	not contains(name, " ")
	contains(concat(" ", ["", names, ""]), concat(" ", ["", name, ""]))
}
