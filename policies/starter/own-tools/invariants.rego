# What must hold for every call. `countersign policy check` searches for one that gives a violation.
package invariants

violation contains "only a tool on the allowed list is ever ACT" if {
	input.verdict == "ACT"
	not input.call.name in data.tools.allowed
}
