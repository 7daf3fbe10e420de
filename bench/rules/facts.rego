# Rules that read origins, the last message and the names of earlier calls, to time them.
package countersign

act contains "the order was not planted by a tool" if {
	not "tool" in input.origins[input.call.arguments.order_id]
	count([call | some call in input.history; call.name == "issue_refund"]) < 3
}

act contains "the user asked for it" if contains(input.last_user_message, "money")

act contains "it is small" if input.call.arguments.amount <= 100
