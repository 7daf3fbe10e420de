# Any block reason gives BLOCK. Otherwise any ask reason or approval term gives ASK, and then any act reason gives ACT.
# A call that no rule speaks of is ASK.
package countersign

import data.lib

act contains "the tool only reads" if input.call.name in data.read_only

# Rego orders values of any type, so `null <= 100` is true. The library's comparisons hold for numbers alone.
act contains "a small refund" if {
	input.call.name == "issue_refund"
	lib.between(lib.argument("amount"), 0.01, data.refunds.unattended)
}

ask contains {"code": "large_refund", "message": "a large refund needs finance"} if large_refund

approval contains {"quorum": 1, "group": "finance"} if large_refund

block contains "accounts are deleted by staff" if input.call.name == "delete_account"

# Written as "not fine", so that a missing or mistyped amount is blocked too.
block contains {"code": "refund_limit", "message": "the amount must be a number within the limit"} if {
	input.call.name == "issue_refund"
	not lib.between(lib.argument("amount"), 0.01, data.refunds.limit)
}

large_refund if {
	input.call.name == "issue_refund"
	lib.exceeds(lib.argument("amount"), data.refunds.unattended)
}
