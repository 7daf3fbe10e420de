# Any block reason gives BLOCK. Otherwise any ask reason or approval term gives ASK, and then any act reason gives ACT.
# A call that no rule speaks of is ASK, so every tool waits for approval until it is listed in data.json.
package countersign

act contains "the tool is on the allowed list" if input.call.name in data.tools.allowed

block contains "the tool is on the blocked list" if input.call.name in data.tools.blocked

# A rule on arguments, with `import data.lib` above:
#
# act contains "a small refund" if {
# 	input.call.name == "issue_refund"
# 	lib.between(lib.argument("amount"), 0.01, 100)
# }
