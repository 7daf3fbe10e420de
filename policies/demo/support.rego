# METADATA
# title: A small support desk
package countersign

# Undefined unless the amount is a number: Rego orders values of any type, so `null <= 100` is true.
refund_amount := input.call.arguments.amount if {
	input.call.name == "issue_refund"
	is_number(input.call.arguments.amount)
}

act contains "looking up an order changes nothing" if input.call.name == "get_order"

act contains "refunds up to 100 need no approval" if {
	refund_amount > 0
	refund_amount <= 100
}

ask contains {"code": "large_refund", "message": "a refund over 100 needs two approvers from finance"} if {
	refund_amount > 100
}

approval contains {"quorum": 2, "group": "finance"} if refund_amount > 100

block contains "refunds stop at 500" if refund_amount > 500

block contains "a refund's amount must be a number" if {
	input.call.name == "issue_refund"
	not refund_amount
}

block contains "accounts are deleted by staff, never by the assistant" if input.call.name == "delete_account"
