# METADATA
# title: Rules that give `countersign conform` every verdict, and a budget
package countersign

act contains "the call is part of a conformance run" if input.call.name

ask contains "this tool needs approval" if input.call.name in {"issue_refund", "mcp__conform__ask"}

block contains "this tool never runs" if input.call.name in {"delete_account", "run_shell", "mcp__conform__block"}

budget contains {
	"name": "conform",
	"key": object.get(input.call.arguments, "account", null),
	"amount": object.get(input.call.arguments, "amount", null),
	"limit": 100,
	"window_seconds": 600,
	"over": "block",
} if {
	input.call.name == "spend"
}
