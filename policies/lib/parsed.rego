# The arguments that `data.parsers` names. Each list is empty when the call has no such argument.
package lib

# Every simple command, with the `argument` that it is in. Its indexes count within that argument.
shell_commands := [object.union(command, {"argument": name}) |
	some name, script in input.parsed.shell
	some command in script.commands
]

# The commands whose output can reach one of `shell_commands`.
shell_sources(command) := [input.parsed.shell[command.argument].commands[at] | some at in command.piped_from]

default shell_only(_) := false

# Whether there is a command, and each is one of these programs, with no folder, variable or file that it redirects to.
shell_only(programs) if {
	count(shell_commands) > 0
	every command in shell_commands {
		command.words[0] in programs
		command.assignments == []
		every redirect in command.redirects {
			redirect.mode in {"duplicate", "text"}
		}
	}
}

# Every file of every patch, including those that a shell command is given as text.
patch_files := array.concat(
	[file | some patch in input.parsed.patch; some file in patch.files],
	[file | some command in shell_commands; is_array(command.patch); some file in command.patch],
)
