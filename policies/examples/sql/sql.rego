# METADATA
# description: PostgreSQL queries. Reads run, changes to rows wait for approval, and changes to the schema are refused.
package countersign

import data.lib

act contains {"code": "sql_read", "message": "the SQL only reads"} if lib.sql_only_reads(pure_functions)

ask contains {"code": "sql_write", "message": concat(" ", ["the SQL changes", table.name])} if {
	some statement in lib.sql_statements
	statement.kind != "ddl"
	some table in statement.writes
}

ask contains {"code": "sql_not_a_query", "message": "a statement is neither a query nor a change to rows"} if {
	some statement in lib.sql_statements
	statement.kind in {"copy", "set", "transaction", "show", "other"}
}

ask contains {"code": "sql_lock", "message": "the SQL takes locks"} if {
	some statement in lib.sql_statements
	statement.locks
}

ask contains {"code": "sql_function", "message": concat(" ", [name, "is not known to be a pure function"])} if {
	some name in lib.sql_functions
	not name in pure_functions
}

block contains {"code": "sql_no_where", "message": concat(" ", [upper(statement.kind), "needs a WHERE"])} if {
	some statement in lib.sql_statements
	statement.kind in {"update", "delete"}
	not statement.where
}

block contains {"code": "sql_ddl", "message": "the SQL changes the schema or privileges, or empties a table"} if {
	some statement in lib.sql_statements
	statement.kind == "ddl"
}

block contains {"code": "sql_forbidden_table", "message": concat(" ", [name, "is a forbidden table"])} if {
	some name in array.concat(data.sql.forbidden_tables, data.postgres.private_catalogs)
	lib.sql_uses(name)
}

pure_functions contains name if some name in data.sql.pure_functions

pure_functions contains name if {
	some names in data.postgres.pure_functions
	some name in split(names, " ")
}
