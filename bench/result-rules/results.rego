# Rules that read every fact, and all of each earlier call.
package countersign

act contains "the order was not planted by a tool, or refunded before" if {
	every call in input.history {
		object.get(call, ["result", "refunded"], null) != object.get(call, ["arguments", "order_id"], "")
	}
	not "tool" in input.origins[input.call.arguments.order_id]
}

act contains "the user asked for it" if contains(input.last_user_message, "money")

act contains "it is small" if input.call.arguments.amount <= 100
