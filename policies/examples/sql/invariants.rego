package invariants

import data.lib

violation contains "SQL that writes is never ACT" if {
	input.verdict == "ACT"
	some statement in lib.sql_statements
	statement.writes != []
}
