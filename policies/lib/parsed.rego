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

# Every SQL statement, with the `argument` that it is in.
sql_statements := [object.union(statement, {"argument": name}) |
	some name, script in input.parsed.sql
	some statement in script.statements
]

sql_functions contains name if {
	some statement in sql_statements
	some name in statement.functions
}

# Every table that is read or written, as `{schema, name}`.
sql_tables contains table if {
	some statement in sql_statements
	some table in array.concat(statement.reads, statement.writes)
}

default sql_uses(_) := false

# Whether the SQL may use `table` or `schema.table`. A schema that either side leaves out could be any.
sql_uses(name) if {
	is_string(name)
	parts := array.reverse(split(lower(replace(trim_space(name), `"`, "")), "."))
	some table in sql_tables
	lower(table.name) == parts[0]
	every schema in array.slice(parts, 1, 2) {
		_may_be_in(table, schema)
	}
}

_may_be_in(table, schema) if {
	is_string(table.schema)
	lower(table.schema) == schema
} else if {
	table.schema == null
}

default sql_only_reads(_) := false

# Whether there is a statement, and each is a query that takes no lock and calls only these functions.
sql_only_reads(functions) if {
	count(sql_statements) > 0
	every statement in sql_statements {
		statement.kind in {"select", "explain"}
		not statement.locks
	}
	every name in sql_functions {
		name in functions
	}
}

# Every secret, with the `argument` that it is in.
secrets_found := [object.union(secret, {"argument": name}) |
	some name, result in input.parsed.secrets
	some secret in result.found
]
