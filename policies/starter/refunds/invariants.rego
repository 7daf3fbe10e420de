# What must hold for every call. `countersign policy check` searches for one that gives a violation.
package invariants

import data.lib

violation contains "no refund over 100 is ever ACT" if {
	input.call.name == "issue_refund"
	input.verdict == "ACT"
	not lib.at_most(lib.argument("amount"), 100)
}

violation contains "a refund over 500 is always BLOCK" if {
	input.call.name == "issue_refund"
	input.verdict != "BLOCK"
	lib.exceeds(lib.argument("amount"), 500)
}
